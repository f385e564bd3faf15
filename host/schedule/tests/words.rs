use wasmcron_schedule::{Options, Schedule};

#[test]
fn a_schedule_is_told_in_words() {
    for (expression, words) in [
        ("* * * * * *", "Every second"),
        ("*/15 * * * *", "Every 15 minutes"),
        ("*/45 * * * *", "Every hour at :00 and :45"),
        ("17 */6 * * *", "Every day at 00:17, 06:17, 12:17 and 18:17"),
        ("17 */2 * * *", "Every 2 hours at :17"),
        ("*/10 8-18 * * 1-5", "Every 10 minutes from 08:00 to 18:59, Monday to Friday"),
        ("CRON_TZ=Europe/Athens 0 9 * * sat,sun", "At 09:00, Saturday and Sunday (Europe/Athens)"),
        ("@monthly", "At 00:00, on the 1st"),
        ("30 5 0 1,15 * mon", "At 00:05:30, on the 1st and 15th or Monday"),
        ("0 0 L jan-mar *", "At 00:00, on the last day, in January to March"),
        ("0 0 * * fri#2", "At 00:00, the 2nd Friday of the month"),
        ("DTSTART:20270108T090000 RRULE:FREQ=WEEKLY;INTERVAL=2", "At 09:00, every 2 weeks on Friday, from 2027-01-08"),
        (
            "DTSTART;TZID=Asia/Tokyo:20270101T180000 RRULE:FREQ=MONTHLY;BYDAY=-1FR;COUNT=3",
            "At 18:00, every month on the last Friday, from 2027-01-01 to 2027-03-26 (Asia/Tokyo)",
        ),
        ("DTSTART:20270305 RRULE:FREQ=YEARLY", "At 00:00, every year on the 5th day in March, from 2027-03-05"),
        ("@every 90s", "Every 90 seconds"),
        ("@delay 10min", "10 minutes after each run ends"),
        ("@every 1h", "Every hour"),
        ("@at 2027-03-01T09:00:00Z", "Once, at 2027-03-01T09:00:00Z"),
    ] {
        assert_eq!(Schedule::parse(expression, Options::default()).unwrap().in_words(), words);
    }
}
