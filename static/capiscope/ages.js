// Advances a page's ages between renderings. The words are those of `dashboard/pages/wording.py`.
"use strict";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];

function span(seconds) {
  const whole = Math.round(Math.abs(seconds));
  if (whole < MINUTE) return `${whole} s`;
  if (whole < HOUR) return `${Math.floor(whole / MINUTE)} min`;
  const [hours, minutes] = [Math.floor(whole / HOUR), Math.floor(whole / MINUTE) % 60];
  if (hours < 10 && minutes) return `${hours} h ${minutes} min`;
  return whole < 2 * DAY ? `${hours} h` : `${Math.floor(whole / DAY)} d`;
}

function relative(seconds) {
  if (Math.abs(seconds) < 1) return "just now";
  return seconds > 0 ? `${span(seconds)} ago` : `in ${span(seconds)}`;
}

const agesOnPage = () => [...document.querySelectorAll("time[data-shows]")];
const secondsSince = (time, now) => (Date.parse(now) - Date.parse(time.dateTime)) / 1000;

// `now` is the server's, since the reader's clock may be wrong. `readAt` has a time for each healthy source.
function advanceAges({ now, readAt }) {
  for (const time of agesOnPage()) {
    if (time.dataset.source && Object.hasOwn(readAt, time.dataset.source)) {
      time.dateTime = readAt[time.dataset.source];
      time.title = `${time.dateTime.slice(0, 19).replace("T", " ")} UTC`;
    }
    const text = (time.dataset.shows === "span" ? span : relative)(secondsSince(time, now));
    if (time.textContent !== text) time.firstChild.nodeValue = text;
  }
}

// Only the server can say what follows a deadline or an expected finish.
const hasDeadlinePassed = (now) =>
  agesOnPage().some((time) => time.dataset.shows === "deadline" && secondsSince(time, now) > 0);
