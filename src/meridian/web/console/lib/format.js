export const isActive = ({ status }) => status === "running" || status === "queued";

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function money(dollars, unpriced = 0) {
  if (unpriced) return dollars ? `${money(dollars)} + unknown` : "unknown";
  if (typeof dollars !== "number") return "";
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.01 ? 4 : 2)}`;
}

/** A cost that stands without a label, as in a list. */
export const price = (dollars, unpriced) => (unpriced && !dollars ? "cost unknown" : money(dollars, unpriced));

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const two = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}h ${two(minutes)}m` : minutes ? `${minutes}m ${two(whole % 60)}s` : `${whole}s`;
}

/** How long a spawn took, or has taken so far, without its time in the queue. */
export function elapsed(spawn) {
  const seconds = isActive(spawn) ? (Date.now() - Date.parse(spawn.began_at)) / 1000 : spawn.duration_secs;
  return Number.isFinite(seconds) ? duration(seconds) : "";
}

/** A date and a time of day, with the year if that is not this one. */
export function when(time) {
  const date = new Date(time ?? NaN);
  if (Number.isNaN(date.getTime())) return "";
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, {
    year,
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60000);
  if (Number.isNaN(minutes)) return "";
  if (minutes < 60) return minutes < 1 ? "just now" : `${minutes} min ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** Spell out the characters that could hide or reorder a part of a command or a diff. */
export function revealed(text) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\0-\b\v-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]/gu, escape);
}

/** A program's output without its terminal colours. */
export const withoutColours = (text) => text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").trimEnd();
