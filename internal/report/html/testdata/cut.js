// Lists what a reader needs and cannot see whole, in the view that is showing.

/* global document */
(() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility() && element.textContent);
  // What scrolls sideways on purpose, a row of code or a detail, may reach past its edge.
  const inSight = (box, element) => {
    const frame = element.closest('.table, .card, .status') ?? document.body;
    const { left } = frame.getBoundingClientRect();
    return box.left >= left - 1 && box.right <= left + frame.clientWidth + 2;
  };
  const faults = [];
  for (const element of shown('.table .row > div, .entry > *, .gutter > *, .fact')) {
    if (!inSight(element.getBoundingClientRect(), element)) faults.push(`out of sight: ${element.textContent}`);
  }
  for (const element of shown('.leaning .clip, .figure:not(.header *), .tag.clip, .lean:not(:has(.leaning))')) {
    if (element.scrollWidth > element.clientWidth + 1) faults.push(`cut: ${element.textContent}`);
  }
  for (const element of shown('.place, .where')) {
    const text = element.querySelector('bdi').firstChild;
    const number = document.createRange();
    number.setStart(text, Math.max(text.data.search(/.:\d+$/), 0));
    number.setEnd(text, text.length);
    const [box, room] = [number.getBoundingClientRect(), element.getBoundingClientRect()];
    if (/:\d+$/.test(text.data) && (box.left < room.left - 1 || box.right > room.right + 1 || !inSight(box, element))) faults.push(`a digit is lost: ${text.data}`);
  }
  for (const row of shown('.table .window .row')) {
    if (row.lastElementChild.getBoundingClientRect().bottom > row.getBoundingClientRect().bottom) faults.push(`spills: ${row.textContent}`);
  }
  for (const list of shown('.code')) {
    const room = list.clientWidth - list.querySelector('.gutter').offsetWidth;
    if (room < list.clientWidth * 0.4 || list.clientHeight < 200) faults.push(`code has ${room} by ${list.clientHeight} pixels`);
  }
  return faults.join('\n');
})();
