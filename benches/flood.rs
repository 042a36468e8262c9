//! How long a quiet member waits for an answer while another floods, with the default limits.
//!
//! Each round a new member sends 1,000 mentions and 100 spawns over a second. The quiet member asks
//! early, while the flood is still being admitted, and again and again until it is over.

use std::time::{Duration, Instant};

use serenity::all::ChannelId;

use crate::{measure::*, support::*};

const ROUNDS: usize = 10;
const BURSTS: u32 = 100;
const MESSAGES_A_BURST: usize = 10;
const FLOOD_LASTS: Duration = Duration::from_secs(1);
const THINKING: Duration = Duration::from_millis(100);

pub async fn run() {
    println!("The model takes {THINKING:?}.\n");
    println!(
        "| The flood is in | Median | Slowest | Ratio of medians | Commands answered too late | Memory after each round |"
    );
    println!("|---|---|---|---|---|---|");
    let mut quiet = None;
    for (place, flooded) in
        [("(no flood)", None), ("another chat", Some(WORK)), ("the same chat", Some(GENERAL))]
    {
        converse(async |s| {
            s.allow_unread();
            s.model.answer(|prompt| {
                let answer = if prompt.fresh.contains("Question") { "Answer." } else { "Noise." };
                Some(Reply::default().pause(THINKING).say(answer).tokens(100, 10))
            });
            ask(s, &newcomer(s)).await;
            let (mut waits, mut sizes) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                waits.extend(tokio::join!(flood(s, flooded), keep_asking(s)).1);
                sizes.push(memory(s));
            }
            s.bot.stop().await;
            let is_late = |violation: &mut String| violation.ends_with("Unknown interaction");
            let late = s.discord.with(|world| world.violations.extract_if(.., is_late).count());
            waits.sort();
            let (median, slowest) = (percentile(&waits, 50), percentile(&waits, 100));
            let ratio = median.div_duration_f64(*quiet.get_or_insert(median));
            println!(
                "| {place} | {median:.0?} | {slowest:.0?} | {ratio:.2} | {late} | {} |",
                sizes.join(", ")
            );
        })
        .await;
    }
}

fn newcomer(s: &Scene) -> Actor {
    s.by(s.discord.with(|world| world.add_member("member")))
}

async fn flood(s: &Scene, chat: Option<ChannelId>) {
    let Some(chat) = chat else { return };
    let (flooder, mut pace) = (newcomer(s), tokio::time::interval(FLOOD_LASTS / BURSTS));
    for _ in 0..BURSTS {
        pace.tick().await;
        s.discord
            .with(|world| world.slash(flooder.user, chat, "/subagents spawn task:Flood"))
            .unwrap();
        for _ in 0..MESSAGES_A_BURST {
            flooder.mention(chat, "Flood.");
        }
    }
}

async fn keep_asking(s: &Scene) -> Vec<Duration> {
    let (member, began, mut waits) = (newcomer(s), Instant::now(), Vec::new());
    tokio::time::sleep(FLOOD_LASTS / 20).await;
    while began.elapsed() < FLOOD_LASTS {
        waits.push(ask(s, &member).await);
    }
    waits
}

async fn ask(s: &Scene, member: &Actor) -> Duration {
    let (watch, asked) = (Watch::new(s), Instant::now());
    member.mention(GENERAL, "Question?");
    watch.posted(s, "Answer.", 1).await - asked
}
