//! Templates that others may launch, and their launches.
