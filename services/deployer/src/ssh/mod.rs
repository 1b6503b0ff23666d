//! SSH to a provision's machines. Private keys stay in this process's memory.

mod exec;
mod fleet;
pub mod pins;
mod program;
mod session;

pub use exec::{Ending, Stream, Work};
pub use fleet::Fleet;
pub use program::{Program, check_line_endings, is_shell, is_variable_name, quote};
pub use session::{Session, SshError};
