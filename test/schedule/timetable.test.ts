import { expect, test } from "vitest";
import { Timetable } from "../../src/engine/schedule/timetable.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
/** A Tuesday. */
const NEW_YEAR = Date.UTC(2030, 0, 1);

function timetable(schedules: string | string[], timezone?: string) {
  return new Timetable({ schedules: [schedules].flat(), timezone }, { localZone: "UTC", createdAt: NEW_YEAR + 7000 });
}

function times(table: Timetable, from: number, count: number) {
  return Array.from({ length: count }, () => (from = table.next(from)));
}

const shown = (moments: number[]) => moments.map((moment) => new Date(moment).toISOString().slice(0, 16));

test.each([
  ["5/25 * * * *", "2030-01-01T00:05", "2030-01-01T00:30", "2030-01-01T00:55"],
  ["1-2,2-3 09 * * *", "2030-01-01T09:01", "2030-01-01T09:02", "2030-01-01T09:03"],
  ["0 0 ? FEB-mar Mon/2", "2030-02-01T00:00", "2030-02-04T00:00", "2030-02-06T00:00"],
  ["0 0 9 * sun", "2030-01-06T00:00", "2030-01-09T00:00", "2030-01-13T00:00"],
  ["0 0 */10 * sun", "2030-01-06T00:00", "2030-01-11T00:00", "2030-01-13T00:00"],
  ["0 0 */1 * sun", "2030-01-06T00:00", "2030-01-13T00:00", "2030-01-20T00:00"],
  ["0 0 29 2 *", "2032-02-29T00:00", "2036-02-29T00:00", "2040-02-29T00:00"],
  ["@midnight", "2030-01-02T00:00", "2030-01-03T00:00", "2030-01-04T00:00"],
  ["@monthly", "2030-02-01T00:00", "2030-03-01T00:00", "2030-04-01T00:00"],
  ["CRON_TZ=Asia/Kolkata @weekly", "2030-01-05T18:30", "2030-01-12T18:30", "2030-01-19T18:30"],
])("%s", (schedule, ...expected) => {
  expect(shown(times(timetable(schedule), NEW_YEAR, 3))).toEqual(expected);
});

test("several schedules share a time that both name, and are written as Argo writes them", () => {
  const table = timetable(["0 */2 * * *", "0 */3 * * *"], "Europe/London");
  expect(times(table, NEW_YEAR, 5).map((time) => new Date(time).getUTCHours())).toEqual([2, 3, 4, 6, 8]);
  expect(table.text).toBe("CRON_TZ=Europe/London 0 */2 * * *,CRON_TZ=Europe/London 0 */3 * * *");
});

test("with no zone, a schedule is in the controller's", () => {
  const table = new Timetable({ schedule: "0 12 * * *" }, { localZone: "Asia/Tokyo", createdAt: NEW_YEAR });
  expect([table.text, ...shown([table.next(NEW_YEAR)])]).toEqual(["0 12 * * *", "2030-01-01T03:00"]);
});

test("@every counts whole seconds from the creation", () => {
  const seconds = (schedule: string) =>
    times(timetable(schedule), NEW_YEAR + 100_000, 2).map((t) => (t - NEW_YEAR) / 1000);
  expect([seconds("@every 1m30.5s"), seconds("@every 1ms")]).toEqual([
    [187, 277],
    [101, 102],
  ]);
});

test.each([
  ["skipped: as the clocks change", "America/New_York", "15,45 2 * * *", "2030-03-10T04:00", "07:00 06:15 06:45"],
  ["repeated: the first time", "America/New_York", "30 1 * * *", "2030-11-03T03:00", "05:30 06:30 06:30"],
  ["hourly, forwards", "America/New_York", "30 * * * *", "2030-03-10T06:00", "06:30 07:30 08:30"],
  ["hourly, backwards", "America/New_York", "30 * * * *", "2030-11-03T05:00", "05:30 06:30 07:30"],
  ["a change of half an hour", "Australia/Lord_Howe", "45 1 * * *", "2030-04-06T12:00", "14:45 15:15 15:15"],
  ["a skipped midnight", "America/Santiago", "0 0 * * *", "2030-09-08T01:00", "04:00 03:00 03:00"],
])("daylight saving, %s, whenever one asks", (_, zone, schedule, start, expected) => {
  const [table, from] = [timetable(schedule, zone), Date.parse(`${start}Z`)];
  const due = times(table, from, 8);
  expect(shown(due.slice(0, 3)).map((time) => time.slice(-5))).toEqual(expected.split(" "));
  for (let now = from; now < from + 6 * 60 * MINUTE_MS; now += 10 * MINUTE_MS) {
    expect(table.next(now)).toBe(due.find((time) => time > now));
    expect(table.latest(from, now)).toBe(due.findLast((time) => time <= now));
  }
});

test("the latest of years of missed times", () => {
  const now = NEW_YEAR + 1000 * DAY_MS + 1.5 * MINUTE_MS;
  expect(timetable("* * * * *").latest(NEW_YEAR, now)).toBe(now - MINUTE_MS / 2);
  expect(shown([timetable("* * * 1 *").latest(NEW_YEAR, now)!])).toEqual(["2032-01-31T23:59"]);
});

test("a day that never comes, and an unknown zone, are refused", () => {
  expect(() => timetable("0 0 31 2,4 *")).toThrow('cron schedule "0 0 31 2,4 *" is never due');
  expect(() => timetable("@daily", "Mars/Olympus")).toThrow('unknown time zone "Mars/Olympus"');
});
