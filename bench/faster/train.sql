-- A shop: orders are loaded, indexed, changed and summed.
create table customer(id integer primary key, name text, city text, since integer);
create table product(id integer primary key, title text, kind text, price real);
create table sale(id integer primary key, customer integer, product integer, amount integer, day integer, note text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000)
  insert into customer select i, printf('customer %x', i * 2654435761 % 1000003), 'city ' || (i * 31 % 400), 2000 + i % 25 from n;
with recursive n(i) as (select 1 union all select i + 1 from n where i < 9000)
  insert into product select i, printf('%s item %d', substr('abcdefghij', 1 + i % 7, 3), i), 'kind ' || (i % 37), (i * 7919 % 10000) / 100.0 from n;
create index sale_by_customer on sale(customer, day);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 700000)
  insert into sale select i, 1 + i * 48271 % 60000, 1 + i * 16807 % 9000, 1 + i % 9, i * 13 % 1500, iif(i % 5 = 0, null, hex(i * i)) from n;
create index sale_by_product on sale(product);
create index customer_by_name on customer(name);
select city, count(*), round(sum(amount * price)) from sale join customer c on c.id = customer join product p on p.id = product group by city order by 3 desc limit 5;
select kind, count(distinct customer), max(day) from sale join product p on p.id = product where day between 100 and 900 group by kind order by 2 desc limit 5;
select count(*), sum(length(note)) from sale where note like '%3%37%' or amount in (2, 7);
update sale set amount = amount + 1, note = lower(note) where day % 3 = 0;
select name, (select sum(amount) from sale where customer = c.id) total from customer c order by total desc, name limit 5;
select max(running) from (select sum(amount) over (partition by product order by day) running from sale where id < 200000);
delete from sale where product % 4 = 0;
select count(*) from (select distinct substr(note, 1, 8) from sale order by 1);
pragma integrity_check;
