//! What people read of schedules.

use super::{
    listings,
    plain::{self, chat, clip, literal, relative, user},
    refusals,
};
use crate::domain::*;

pub fn when(when: &When) -> String {
    match when {
        When::Once(_) => "once".to_owned(),
        When::Every { millis, .. } => {
            format!("every {}", plain::span(Span::new(Timestamp(*millis).since(Timestamp(0)))))
        }
        When::Cron { pattern, zone } => format!("`{}` in {}", clip(pattern, 100), literal(zone)),
    }
}

fn name(schedule: &Schedule) -> String {
    format!("Schedule {} (**{}**)", schedule.id, literal(&schedule.plan.label))
}

fn timing(schedule: &Schedule) -> String {
    format!("{}, next {}", when(&schedule.plan.when), relative(schedule.next_at))
}

pub fn added(schedule: &Schedule) -> Post {
    let (creator, task) =
        (user(schedule.plan.creator.id()), plain::quoted(&schedule.plan.task, 1200));
    Post::new(format!("{}, by {creator}: {}.\n{task}", name(schedule), timing(schedule)))
}

pub fn receipt(schedule: &Schedule) -> Post {
    Post::new(format!(
        "{} runs {}. It spends your budget; `/schedule remove` ends it.",
        name(schedule),
        timing(schedule)
    ))
}

pub fn removed(schedule: &Schedule) -> Post {
    Post::new(format!("{} is removed.", name(schedule)))
}

pub fn missed(schedule: &Schedule, why: &Refusal, is_passing: bool) -> Post {
    let fate = if is_passing {
        "is delayed, and starts as soon as it can"
    } else {
        "is removed, as it can no longer run"
    };
    let creator = user(schedule.plan.creator.id());
    Post::new(format!("{} {fate}. For {creator}: {}", name(schedule), refusals::refusal(why)))
}

pub fn list(schedules: &[Schedule], page: u32) -> Post {
    if schedules.is_empty() {
        return Post::new("Nothing is scheduled. `/schedule add` starts a task at a set time.");
    }
    let lines = schedules.iter().map(|schedule| {
        let creator = &schedule.plan.creator;
        (
            format!(
                "- {} · {} · {} · {}",
                name(schedule),
                timing(schedule),
                chat(creator.chat.id),
                user(creator.id())
            ),
            None,
        )
    });
    listings::page(Listing::Schedules, page, "**Schedules**", lines)
}

pub fn bad_when(cause: BadWhen) -> &'static str {
    match cause {
        BadWhen::Unreadable => {
            "I cannot read that time. Write `in 90m`, `09:00`, `2027-03-01 09:00`, `every 2h`, or a cron expression such as `0 9 * * 1-5`."
        }
        BadWhen::UnknownZone => {
            "I do not know that time zone. Write its name, as in `Europe/Berlin` or `America/New_York`."
        }
        BadWhen::Never => "That time is past, or never comes. Choose one that is still ahead.",
        BadWhen::TooOften => "A schedule runs once a minute at most. Choose a longer interval.",
    }
}
