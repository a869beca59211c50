//! `Device`, `Board` and the driver.
