-- A web server's log: other tables, data and questions than in training.
create table visitor(id integer primary key, address text unique, agent text);
create table request(at integer, visitor integer, path text, status integer, bytes integer, seconds real);
with recursive n(i) as (values (1) union all select i + 1 from n limit 7500)
  insert into visitor select i, format('10.%d.%d.%d', i % 251, i / 251, i * 7 % 256), case i % 3 when 0 then 'robot/' else 'browser/' end || (i % 90) from n;
with recursive n(i) as (values (1) union all select i + 1 from n limit 75000)
  insert into request select i * 3, 1 + i * 69621 % 7500, '/' || (i * 40692 % 53) || '/page' || (i * 17 % 311) || '.html', iif(i % 23 = 0, 404, 200), i * 7919 % 65536, (i * 97 % 1000) / 1e3 from n;
create index request_by_path on request(path, status);
create index request_by_visitor on request(visitor);
select path, count(*), round(avg(seconds), 3) from request where status = 200 group by path order by 2 desc, 1 limit 3;
select agent, sum(bytes) from visitor left join request on visitor = visitor.id where agent not like 'robot%' group by 1 order by 2 desc limit 3;
select at / 3600 hour, min(bytes), max(bytes) from request group by hour having count(*) > 100 order by 3 - 2, 1 limit 3;
select count(*) from visitor v where exists (select 1 from request where visitor = v.id and status = 404 and bytes > 30000);
update request set path = replace(path, '.html', '') where status = 404 or seconds < 0.1;
delete from request where visitor in (select id from visitor where agent glob 'robot/1*');
select count(*), total(seconds) from (select * from request order by bytes desc, path limit 25000);
