import { formatInTimeZone, fromZonedTime } from "date-fns-tz";
import { DateTime } from "luxon";

import { steps } from "../outcomes.js";

/** Around both of Berlin's changes of clock, and late enough to be the next day there. */
const INSTANTS = ["2026-03-29T00:30:00Z", "2026-03-29T01:30:00Z", "2026-10-25T01:30:00Z", "2026-12-31T23:30:00Z"];

export default () =>
  steps({
    luxon: () =>
      INSTANTS.map((instant) => {
        const time = DateTime.fromISO(instant, { zone: "Europe/Berlin", locale: "de" });
        return [
          time.toISO(),
          time.plus({ days: 1 }).toISO(),
          time.toFormat("cccc, d. LLLL yyyy"),
          time.toLocaleString(DateTime.DATETIME_SHORT),
        ];
      }),
    local() {
      process.env.TZ = "Asia/Tokyo";
      return DateTime.fromISO(INSTANTS[3]).toISO();
    },
    dateFns: () => [
      INSTANTS.map((instant) => formatInTimeZone(instant, "America/New_York", "yyyy-MM-dd HH:mm XXX")),
      fromZonedTime("2026-07-01 09:00", "Asia/Kolkata"),
    ],
  });
