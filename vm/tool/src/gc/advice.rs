//! What a log suggests changing.

use super::log::Log;

pub fn advise(log: &Log, goal: f64) -> Vec<String> {
    let count = |part: &str| log.pauses.iter().filter(|pause| pause.title.contains(part)).count();
    let (mut advice, all) = (Vec::new(), log.pauses.len());
    let explicit = count("Full (System.gc())");
    let (forced, over) =
        (count("Pause Full") - explicit, log.pauses.iter().filter(|pause| pause.millis > goal).count());
    let is_concurrent = log.collector.as_deref().is_none_or(|name| name == "G1" || name.starts_with("Concurrent"));

    let later = &log.pauses[all / 2..];
    let floor = later.iter().map(|pause| pause.after / pause.capacity.max(1.0)).fold(1.0, f64::min);
    if floor > 0.7 {
        advice.push(format!(
            "The heap stays over {:.0}% full after collections. Raise -Xmx, or look for a leak.",
            floor * 100.0
        ));
    }
    if forced > 0 {
        let remedy = if is_concurrent {
            "Raise -Xmx or -XX:ConcGCThreads, so that marking ends in time"
        } else {
            "-XX:+UseG1GC avoids them"
        };
        advice.push(format!("The program did not ask for {forced} of the full collections. {remedy}."));
    }
    if explicit > 0 {
        advice.push(format!("System.gc() caused {explicit} of the pauses. With G1 or CMS, -XX:+ExplicitGCInvokesConcurrent shortens them."));
    }
    if over * 100 > all {
        let remedy = if is_concurrent {
            format!("Set -XX:MaxGCPauseMillis={goal}, and leave -Xmn unset")
        } else {
            "Try -XX:+UseG1GC".into()
        };
        advice.push(format!(
            "{over} of {all} pauses ran over {goal} ms. {remedy}, or raise -XX:ParallelGCThreads if cores are idle."
        ));
    }
    if let Some(share) = log.seconds().map(|seconds| log.total_millis() / seconds / 10.0).filter(|&share| share > 10.0)
    {
        advice.push(format!(
            "Pauses took {share:.0}% of the time. A larger heap, or a longer pause goal, means fewer of them."
        ));
    }
    if advice.is_empty() {
        advice.push("Nothing: the pauses keep the goal, and the heap has room.".into());
    }
    advice
}
