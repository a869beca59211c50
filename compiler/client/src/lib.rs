//! Asks the worker for a build, and caches it.
