//! Why there is no schedule.

/// Every message names the task, machine type or line at fault.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A file or a model that makes no sense: bad syntax, an unknown name, a negative time.
    #[error("{0}")]
    Invalid(String),
    /// The tasks of one cycle, the first repeated at the end.
    #[error("the tasks form a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    /// Allowed types, co-location, separation and the machine limit contradict each other, whatever the deadline.
    #[error("{0}")]
    Unplaceable(String),
    /// `earliest` is the makespan of the fastest schedule found; asking again with it succeeds.
    #[error("the deadline of {deadline} s cannot be met; the earliest deadline that can be met is {earliest} s")]
    Deadline { deadline: f64, earliest: f64 },
    /// `earliest` is when the task finishes in the least late schedule found.
    #[error(
        "the deadline of {deadline} s on task `{task}` cannot be met; the earliest that it can meet is {earliest} s"
    )]
    TaskDeadline { task: String, deadline: f64, earliest: f64 },
    /// The baseline gives up on some deadlines that can be met.
    #[error("IC-PCP finds no schedule for the deadline of {0} s; the optimiser may find one")]
    BaselineFailed(f64),
}
