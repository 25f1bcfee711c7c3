function work(n) { // ran: 4
  if (n === 0) // ran: 4 // want: if 1 3
    return 0; // ran: 1
  for (const i of [1, 2]) { // ran: 3 // want: range 5 2
    if (i === n && n === 1) break; // ran: 5 // want: if 1 4; and 2 3
    n += 0; // ran: 4
  }
  try { // ran: 3 // want: try 1 2
    if (n === 2) throw n; // want: if 1 2
    if (n === 3) return n; // ran: 2 // want: if 1 1
  } catch {
    n = 5; // ran: 1
  }
  switch (n) { // ran: 2 // want: switch 1 1 0
    case 1: // ran: 1
    case 5: // ran: 2
      n++; // ran: 2
  }
  do { // ran: 2
    n += 3; // ran: 3
  } while (n < 6); // want: loop 1 2
  return n; // ran: 2
  n = 0; // ran: 0
}
console.log([0, 1, 2, 3].map(work)); // ran: 1
