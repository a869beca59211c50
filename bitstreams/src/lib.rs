//! The `.gclbin` container and its manifest.
