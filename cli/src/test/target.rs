//! Finds the board that the tests are to run on, and keeps it for them alone.

use std::sync::Arc;

use anyhow::{Result, bail};
use gatecl_boards::BoardSpec;
use gatecl_hal::{Device, DeviceKind, setting};

pub struct Target {
    pub device: Arc<dyn Device>,
    pub board: BoardSpec,
    /// Whether this process simulates it, and so can stall its buses.
    pub is_simulated_here: bool,
    /// What `--board` takes to simulate it.
    pub simulation: String,
}

fn board_of(device: &Arc<dyn Device>) -> Option<&BoardSpec> {
    match &device.info().kind {
        DeviceKind::Accelerator(board) => Some(board),
        DeviceKind::Cpu(_) => None,
    }
}

/// The daemons' board of this name, which must not be a simulated one, or else their first.
fn at_a_daemon(name: Option<&str>) -> Result<Option<(Arc<dyn Device>, BoardSpec)>> {
    let daemons = gatecl_devices::connect_to_daemons().into_iter().collect::<Result<Vec<_>, _>>()?;
    let boards = daemons.iter().flat_map(|it| &it.devices).filter_map(|it| Some((it, board_of(it)?)));
    let is_wanted = |board: &BoardSpec| name.is_none_or(|name| board.name == name && board.link.is_some());
    if let Some((device, board)) = boards.clone().find(|(_, board)| is_wanted(board)) {
        device.hold()?;
        return Ok(Some((device.clone(), board.clone())));
    }
    if let Some(refusal) = daemons.iter().flat_map(|it| &it.refusals).next() {
        bail!(refusal.clone());
    }
    if setting("GATECL_REMOTE").is_some() {
        let offered = super::node::quoted_list(boards.map(|(device, _)| &device.info().name));
        let wanted = name.map_or(String::new(), |name| format!(" `{name}`"));
        bail!("the daemons of GATECL_REMOTE have no board{wanted}; they have {offered}");
    }
    Ok(None)
}

impl Target {
    pub fn open(name: Option<&str>) -> Result<Target> {
        let stated = name.map(String::from).or_else(|| setting("GATECL_BOARD"));
        let (stated, local) = (stated.as_deref(), gatecl_devices::board_to_use(name));
        let is_simulated = local.as_ref().is_ok_and(|board| board.link.is_none());
        // A daemon may have a board whose file is not on this machine.
        let wanted = stated.map(|stated| local.as_ref().map_or(stated, |board| &board.name));
        let remote = if is_simulated && stated.is_some() { None } else { at_a_daemon(wanted)? };
        let (is_simulated_here, is_known) = (is_simulated && remote.is_none(), local.is_ok());
        let (device, board) = match remote {
            Some(remote) => remote,
            None => (Arc::new(gatecl_devices::open_board(stated)?) as _, local?),
        };
        let is_built_in = BoardSpec::built_in().any(|it| it.name == board.name);
        let simulation = match stated.filter(|_| is_known).or(is_built_in.then_some(&board.name)) {
            None | Some("sim") => "sim".into(),
            Some(name) => format!("sim:{}", name.trim_start_matches("sim:")),
        };
        Ok(Target { device, board, is_simulated_here, simulation })
    }

    /// The seed of `GATECL_STALLS`, by which a replay names the one run that failed.
    pub fn replayed_stalls(&self) -> Option<u64> {
        setting("GATECL_STALLS").filter(|_| self.is_simulated_here)?.trim().parse().ok()
    }

    /// Each run on the simulator gets a new one, so that a case does alone what it does among others.
    pub fn for_run(&self, stalls: Option<u64>) -> Result<Arc<dyn Device>> {
        if !self.is_simulated_here {
            return Ok(self.device.clone());
        }
        Ok(Arc::new(gatecl_devices::simulate(self.board.clone(), stalls)?))
    }
}
