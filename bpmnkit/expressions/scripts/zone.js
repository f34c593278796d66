// Makes a Date's local time that of the engine's zone, where QuickJS would use the machine's.

const DAY = 86400000;
let shifts; // [from when, offset] in milliseconds, newest first.

function offsetAt(time) {
  shifts ??= parse(setting.zone);
  return (shifts.find(([from]) => from <= time) ?? shifts.at(-1))[1];
}

// A time that the clocks skip or repeat is read by the offset from before the change.
function fromWall(wall) {
  const [before, after] = [offsetAt(wall - DAY), offsetAt(wall + DAY)];
  return offsetAt(wall - before) !== before && offsetAt(wall - after) === after ? wall - after : wall - before;
}

// A Date whose UTC fields are this one's local ones.
const onWall = (date) => new RealDate(date.getTime() + offsetAt(date.getTime()));

const parseNatively = Date.parse;

function parseDate(given) {
  const text = String(given).trim();
  if (/^[+-]?\d{4,6}(-\d\d){0,2}$|\dZ$|\b(Z|UTC?|GMT|[ECMP][SD]T|[CEW]ES?T)\b|:\d\d(\.\d+)?\s*[+-]\d/i.test(text)) return parseNatively(text);
  return fromWall(parseNatively(text + (/\dT\d/.test(text) ? "Z" : " UTC")));
}

// The time that `new Date(...given)` stands for.
function timeOf(given) {
  if (given.length > 1) return fromWall(RealDate.UTC(...given));
  return typeof given[0] === "string" ? parseDate(given[0]) : given[0];
}

function dateTexts(date) {
  const [weekday, day, month, year, time] = onWall(date).toUTCString().replace(",", "").split(" ");
  const offset = offsetAt(date.getTime());
  const hoursAndMinutes = new RealDate(Math.abs(offset)).toISOString().slice(11, 16).replace(":", "");
  return [`${weekday} ${month} ${day} ${year}`, `${time} GMT${offset < 0 ? "-" : "+"}${hoursAndMinutes}`];
}

function useEngineZone() {
  const dates = RealDate.prototype;
  for (const part of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    dates[`get${part}`] = function () { return onWall(this)[`getUTC${part}`](); };
    if (part === "Day") continue;
    dates[`set${part}`] = function (...given) { return this.setTime(fromWall(onWall(this)[`setUTC${part}`](...given))); };
  }
  for (const [kind, from, to] of [["", 0, 2], ["Date", 0, 1], ["Time", 1, 2]]) {
    dates[`to${kind}String`] = dates[`toLocale${kind}String`] = function () {
      return Number.isNaN(this.getTime()) ? "Invalid Date" : dateTexts(this).slice(from, to).join(" ");
    };
  }
  dates.getYear = function () { return this.getFullYear() - 1900; };
  dates.setYear = function (year) { return this.setFullYear(year < 100 ? 1900 + year : year); };
  dates.getTimezoneOffset = function () { return (this - onWall(this)) / 60000; };
  RealDate.parse = parseDate;
}
