// A report is read long after it is written, so its ages are counted from the reader's own day.
"use strict";

for (const time of document.querySelectorAll("header time")) {
  const now = new Date();
  const today = Date.UTC(now.getFullYear(), now.getMonth(), now.getDate());
  const days = Math.round((today - Date.parse(time.dateTime)) / 86_400_000);
  time.textContent = days < 1 ? "today" : `${days.toLocaleString("en")} day${days > 1 ? "s" : ""} ago`;
  if (time.parentNode.id === "not-today") time.parentNode.hidden = days < 1;
}
