//! `gatecl doctor`. Without `--test` it only looks: it opens no board, and changes nothing.

mod trial;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gatecl_boards::{BoardSpec, Link, Load, Uio, UioMemory};
use gatecl_client::{Build, Request, Source, Target};
use gatecl_hal::hardware::locate;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{AccessFlags, access, geteuid};

use crate::files::{find_program, for_shell, size};

#[derive(clap::Args)]
pub struct Doctor {
    /// A board's name or file [default: GATECL_BOARD, or else the board that is attached]
    #[arg(long)]
    board: Option<String>,
    /// Also load a design, and test the link and all of the memory
    #[arg(long)]
    test: bool,
}

/// Lines for the user, and how many of them are problems.
#[derive(Default)]
struct Findings {
    text: String,
    problems: usize,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let mut findings = Findings::default();
        let board = gatecl_devices::board_to_use(self.board.as_deref())?;
        findings.board(&board);
        // Binaries run without a compiler, so a machine that only runs them is not wrong to lack one.
        if gatecl_client::is_available() {
            match compiler_trouble() {
                None => findings.fine("the compiler is there"),
                Some(cause) => match cause.split_once("; install the package ") {
                    Some((cause, package)) => {
                        findings.problem(cause, &format!("sudo apt-get install {package}"))
                    }
                    None => findings.problem(&cause, "correct GATECL_COMPILER, or install gatecl again"),
                },
            }
            let litex = board.litex.iter().flat_map(|_| ["litex-python", "riscv64-unknown-elf-gcc"]);
            for tool in
                ["yosys", "nextpnr-ecp5", "ecppack"].into_iter().filter(|_| board.is_routed()).chain(litex)
            {
                let mend = "make route-tools  # in gatecl's checkout; or put your own on PATH";
                findings.program(&gatecl_client::tool(tool), mend);
            }
        } else {
            findings.fine(
                "there is no compiler here, so only binaries run; GATECL_COMPILER can name one elsewhere",
            );
        }
        findings.show()?;
        if self.test {
            trial::run(self.board.as_deref(), &board, &mut findings)?;
        }
        ensure!(
            findings.problems == 0,
            "the set-up has {} to mend",
            if findings.problems == 1 { "1 thing".into() } else { format!("{} things", findings.problems) }
        );
        Ok(())
    }
}

/// Why the compiler cannot be used, which names the package if one is missing.
pub fn compiler_trouble() -> Option<String> {
    let nothing =
        Build::new(Source::OpenClC(Vec::new()), "", Target::Board(Box::new(BoardSpec::reference())));
    let failure = gatecl_client::ask(&Request::Compile(nothing)).err()?;
    Some(failure.to_string().trim_start_matches("error: ").into())
}

fn last_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Findings {
    fn show(&mut self) -> std::io::Result<()> {
        write!(std::io::stdout(), "{}", std::mem::take(&mut self.text))
    }

    fn fine(&mut self, what: &str) {
        self.text += &format!("ok       {what}\n");
    }

    fn problem(&mut self, what: &str, mend: &str) {
        self.text += &format!("PROBLEM  {what}\n         {mend}\n");
        self.problems += 1;
    }

    fn program(&mut self, program: &Path, mend: &str) {
        match find_program(program) {
            Some(path) => self.fine(&format!("{} is there", path.display())),
            None => self.problem(&format!("{} is not installed", program.display()), mend),
        }
    }

    /// `create` is the command that makes the file appear.
    fn writable(&mut self, path: &Path, create: &str) {
        let shown = path.display();
        match access(path, AccessFlags::W_OK) {
            Ok(()) => self.fine(&format!("{shown} can be written")),
            Err(_) if !path.exists() => self.problem(&format!("there is no {shown}"), create),
            Err(_) => {
                let mend = format!("sudo setfacl -m u:{}:rwX {}", geteuid(), for_shell(path));
                let mend = if path.starts_with("/sys") {
                    format!("sudo chown {} {}", geteuid(), for_shell(path))
                } else {
                    mend
                };
                self.problem(&format!("you may not write {shown}"), &mend);
            }
        }
    }

    fn board(&mut self, board: &BoardSpec) {
        let Some(link) = &board.link else {
            return self.fine(&format!("the board `{}` is simulated", board.name));
        };
        let device = locate::place(link).map(PathBuf::from);
        match (&device, link) {
            (Ok(device), _) => self.fine(&format!("the board `{}` is at {}", board.name, device.display())),
            (Err(error), Link::Vfio(_) | Link::Xrt(_)) => {
                self.problem(&error.message, "lspci -nn  # and put the card's IDs in the board file")
            }
            (Err(error), Link::Uio(_)) => self.problem(
                &error.message,
                "sudo modprobe uio_pdrv_genirq of_id=generic-uio  # once the device tree has the node, as by `xmutil loadapp gatecl`",
            ),
            (Err(error), Link::Ethernet(_)) => self.problem(
                &error.message,
                &format!("export GATECL_BOARD={}@ADDRESS", for_shell(Path::new(&board.name))),
            ),
            (Err(error), Link::Serial(_)) => self.problem(
                &error.message,
                "ls /dev/serial/by-id  # with the board plugged in; its file's `port` must match",
            ),
        }
        match (&device, link) {
            (Ok(card), Link::Vfio(link)) => self.card(card, link.dma.map_or(board.memory.bytes, |_| 1 << 20)),
            (Ok(_), Link::Xrt(_)) => match gatecl_hal::hardware::find(board.clone()) {
                Ok(_) => self.fine("XRT is there"),
                Err(error) => {
                    self.problem(&error.message, "source /opt/xilinx/xrt/setup.sh && xbutil examine")
                }
            },
            (Ok(folder), Link::Uio(link)) => self.uio(folder, link),
            (Ok(port), Link::Serial(_)) => self.port(port),
            (Ok(_), Link::Ethernet(_)) | (Err(_), _) => {}
        }
        let Some(load) = link.load() else { return };
        match load {
            Load::Command(words) if words[0] == "openFPGALoader" => {
                self.program(words[0].as_ref(), "sudo apt-get install openfpgaloader")
            }
            Load::Command(words) => {
                self.program(words[0].as_ref(), "install it, or correct `command` in the board file")
            }
            Load::FpgaManager(name) => {
                let mend = "use AMD's kernel, or `load = { command = [...] }` in the board file";
                ["flags", "firmware"]
                    .iter()
                    .for_each(|it| self.writable(&locate::fpga_manager(name).join(it), mend));
                self.writable(locate::FIRMWARE.as_ref(), &format!("sudo mkdir {}", locate::FIRMWARE));
            }
            Load::Preloaded | Load::Port => {}
        }
    }

    fn card(&mut self, card: &Path, locked_bytes: u64) {
        let Some(group) = locate::linked(card, "iommu_group") else {
            let mend = "sudo sed -i '/^GRUB_CMDLINE_LINUX=/s/\"$/ intel_iommu=on\"/' /etc/default/grub && sudo update-grub  \
                        # then reboot, with VT-d or AMD-Vi on in the firmware";
            return self.problem("there is no IOMMU for the card", mend);
        };
        let members = card.join("iommu_group/devices").read_dir().into_iter().flatten().flatten();
        for member in members.map(|entry| entry.path()) {
            let (slot, driver) = (last_name(&member), locate::linked(&member, "driver"));
            let unbind = driver
                .as_ref()
                .map(|_| format!("echo {slot} | sudo tee /sys/bus/pci/devices/{slot}/driver/unbind && "));
            let mend = format!(
                "sudo modprobe vfio-pci && echo vfio-pci | sudo tee /sys/bus/pci/devices/{slot}/driver_override && {}\
                 echo {slot} | sudo tee /sys/bus/pci/drivers_probe",
                unbind.unwrap_or_default()
            );
            match (slot == last_name(card), driver.as_deref()) {
                (true, Some("vfio-pci")) => {
                    self.fine("the card is bound to vfio-pci");
                    self.writable(&Path::new("/dev/vfio").join(&group), "sudo modprobe vfio_iommu_type1");
                }
                (true, driver) => self.problem(
                    &format!("the card is bound to {}, not to vfio-pci", driver.unwrap_or("no driver")),
                    &mend,
                ),
                (false, None | Some("vfio-pci" | "pci-stub" | "pcieport")) => {}
                (false, Some(driver)) => self.problem(
                    &format!("{slot} shares the card's IOMMU group, and is bound to {driver}"),
                    &mend,
                ),
            }
        }
        let limit = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft);
        if geteuid().is_root() || limit >= locked_bytes {
            self.fine("enough memory can be locked");
        } else {
            let what =
                format!("only {} can be locked, and a launch may need {}", size(limit), size(locked_bytes));
            let mend = format!("sudo prlimit --pid $$ --memlock={locked_bytes}");
            self.problem(&what, &mend);
        }
    }

    fn uio(&mut self, folder: &Path, link: &Uio) {
        self.writable(&Path::new("/dev").join(last_name(folder)), "sudo udevadm trigger");
        if let UioMemory::UDmaBuf(name) = &link.memory {
            let ((folder, device), mend) =
                (locate::dma_buffer(name), format!("sudo modprobe u-dma-buf {name}=0x10000000"));
            self.writable(&device, &mend);
            for name in
                ["offset", "size", "direction", "for_cpu", "for_device"].iter().filter(|_| device.exists())
            {
                self.writable(&folder.join(format!("sync_{name}")), &mend);
            }
        }
    }

    fn port(&mut self, port: &Path) {
        self.writable(port, "sudo udevadm trigger");
        let name = last_name(&port.canonicalize().unwrap_or_default());
        let timer: PathBuf = ["/sys/bus/usb-serial/devices", &name, "latency_timer"].iter().collect();
        if let Some(delay) = std::fs::read_to_string(&timer).ok().filter(|text| text.trim() != "1") {
            let what = format!("the USB adapter holds each reply back for {} ms", delay.trim());
            self.problem(&what, &format!("echo 1 | sudo tee {}", for_shell(&timer)));
        }
    }
}
