//! Opens the devices that the machine and the settings offer.
