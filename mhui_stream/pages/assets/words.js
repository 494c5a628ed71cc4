// Numbers and dates as a person reads them.

function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value) : "–");
}

const whole = formatter({ maximumFractionDigits: 0 });
const tenths = formatter({ maximumFractionDigits: 1 });
const hundredths = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const significant = formatter({ maximumSignificantDigits: 3 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const wholePercent = formatter({ style: "percent" });
const smallPercent = formatter({ style: "percent", maximumSignificantDigits: 2 });

const percent = (share) => (Math.abs(share) < 0.1 ? smallPercent(share) : wholePercent(share));
const exactAmount = (value) => (value && Math.abs(value) < 0.1 ? significant(value) : hundredths(value));
const amount = (value) => (Math.abs(value) >= 100 ? whole(value) : exactAmount(value));
const times = (factor) => `${factor >= 10 ? whole(factor) : tenths(factor)}×`;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const sentence = (...parts) => parts.filter(Boolean).join(" · ");
const ratio = (part, base) => (base > 0 ? (part ?? 0) / base : null);

// By the kinds that the model declares for its figures.
const FORMATS = { amount: exactAmount, count: whole, share: percent, ratio: times };

const measureName = ({ measure }) =>
  ({ average_utility: "earned per item", weighted_support: "weighted support" })[measure] ?? "earned";
// What a list is ranked by.
const valueName = (question) => measureName(question) + (question.ofBundles ? " beyond chance" : "");

const DATE = { day: "numeric", month: "short", year: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const dateFormats = new Map();

function dateFormat(timeZone, options) {
  const key = JSON.stringify([timeZone, options]);
  if (!dateFormats.has(key)) {
    try {
      dateFormats.set(key, new Intl.DateTimeFormat("en-GB", { ...options, timeZone }));
    } catch { // a zone that this browser does not know
      dateFormats.set(key, new Intl.DateTimeFormat("en-GB", { ...options, timeZone: "UTC", timeZoneName: "short" }));
    }
  }
  return dateFormats.get(key);
}

const moment = (time, timezone) => dateFormat(timezone, { ...DATE, ...CLOCK }).format(time);

// Names for the windows of one series. Those of whole days go by their last day, not the midnight after it.
function windowNamer(windows, timezone) {
  if (windows[0].kind === "count") {
    const span = (start, end) => (end ? `Transactions ${whole(start + 1)} to ${whole(end)}` : "No transactions");
    return { span, end: (end) => `transaction ${whole(end)}`, tick: whole };
  }
  const bounds = windows.slice(-3).flatMap(({ start, end }) => [start, end]);
  const byDay = bounds.every((time) => dateFormat(timezone, { ...CLOCK, second: "2-digit" }).format(time) === "00:00:00");
  const clock = byDay ? {} : { ...CLOCK, second: bounds.some((time) => time % 60000) ? "2-digit" : undefined };
  const last = (end) => (byDay ? end - 1 : end);
  const [full, brief] = [DATE, { ...DATE, year: undefined }].map((date) => dateFormat(timezone, { ...date, ...clock }));
  return {
    span: (start, end) => full.formatRange(start, last(end)),
    end: (end) => full.format(last(end)),
    tick: (end) => brief.format(last(end)),
  };
}
