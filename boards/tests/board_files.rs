use gatecl_boards::{BoardSpec, Link};

const SIM: &str = include_str!("../sim.toml");

#[test]
fn the_reference_board_has_its_stated_figures() {
    let BoardSpec { clock_mhz, memory, .. } = BoardSpec::reference();
    assert_eq!((clock_mhz, memory.bytes, memory.data_bits), (250, 1 << 30, 512));
    assert_eq!((memory.latency, memory.bursts_in_flight, memory.alignment()), (40, 32, 256));
}

#[test]
fn a_file_from_windows_reads_the_same() {
    assert_eq!(
        BoardSpec::parse(&format!("\u{feff}{}", SIM.replace('\n', "\r\n"))).unwrap(),
        BoardSpec::reference()
    );
}

#[test]
fn mistakes_are_named() {
    for (right, wrong, cause) in [
        ("clock_mhz", "clock", "line 4: unknown field `clock`"),
        ("clock_mhz = 250", "clock_mhz = 0", "`clock_mhz` is 0"),
        ("data_bits = 512", "data_bits = 96", "powers of two"),
        ("address_bits = 32", "address_bits = 20", "`bytes` is 1073741824"),
        ("name = \"sim\"", "name = \"\"", "must be one line of text"),
        ("format = 1", "format = 9", "format 9"),
    ] {
        let error = BoardSpec::parse(&SIM.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(BoardSpec::find("smi").unwrap_err().to_string().contains("one of sim"));
}

#[test]
fn built_in_boards_go_by_their_names() {
    for board in BoardSpec::built_in() {
        assert_eq!(BoardSpec::find(&board.name).unwrap(), board);
        assert_eq!(BoardSpec::parse(&board.to_toml()).unwrap(), board);
    }
}

#[test]
fn mistakes_in_a_link_are_named() {
    let (ulx3s, pcie) = (include_str!("../../tests/stored/1/ulx3s-85f.toml"), include_str!("../pcie.toml"));
    let (alveo, kria) = (include_str!("../alveo-u55c.toml"), include_str!("../kv260.toml"));
    let i9 = include_str!("../colorlight-i9.toml");
    for (text, right, wrong, cause) in [
        (ulx3s, "link.serial", "link.usb", "unknown variant `usb`"),
        (ulx3s, "\"G2\"", "\"G2\\\"; BLOCK\"", "not the name of a package or a pin"),
        (ulx3s, "\"85k\"", "\"85k --force\"", "not one of 12k"),
        (ulx3s, "clock_mhz = 50", "clock_mhz = 53", "cannot make 53 MHz from 25 MHz"),
        (ulx3s, "data_bits = 32", "data_bits = 64", "`data_bits = 32`"),
        (ulx3s, "3_000_000", "9_000_000", "an eighth of the clock"),
        (i9, "colorlight_i5", "os; import x", "os; import x"),
        (i9, "[link.ethernet]", "[link.ethernet]\naddress = \"224.0.0.1\"", "that of one host"),
        (i9, "[link.ethernet]", "[link.ethernet]\naddress = \"board.lab\"", "IPv4"),
        (i9, "banks = 4", "banks = 0", "`banks` is 0"),
        (i9, "0x80_0000", "0x60_0000", "a power of two"),
        (alveo, "count = 32", "count = 24", "powers of two"),
        (alveo, "count = 32", "count = 0", "`count` is 0"),
        (alveo, "\"HBM\"", "\"HBM]; exit\"", "not a name that AMD's tools"),
        (kria, "\"xck26", "\"$(reboot) xck26", "not a name that AMD's tools"),
        (kria, "control_address = 0xa000_0000", "", "needs `control_address`"),
        (pcie, "page_bytes = 4096", "", "needs `page_bytes`"),
        (pcie, "\"port\"", "{ command = [] }", "needs a program"),
        (pcie, "offset = 0x1_0000", "offset = 2", "a multiple of 4"),
    ] {
        let error = BoardSpec::parse(&text.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_that_cannot_be_read_keeps_the_system_s_error() {
    let error = BoardSpec::find("./no-such-board.toml").unwrap_err();
    let source = std::error::Error::source(&error).and_then(|it| it.downcast_ref::<std::io::Error>());
    assert_eq!(source.map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
}

#[test]
fn an_address_follows_the_name_of_a_board_on_ethernet() {
    let Some(Link::Ethernet(link)) = BoardSpec::find("ecpix5-85f@10.0.0.7").unwrap().link else { panic!() };
    assert_eq!(link.address, Some([10, 0, 0, 7].into()));
    for (name, cause) in [
        ("ulx3s-85f@10.0.0.7", "Ethernet"),
        ("ecpix5-85f@10.0.7", "`10.0.7`"),
        ("ecpix5-85f@255.255.255.255", "that of one host"),
    ] {
        let error = BoardSpec::find(name).unwrap_err();
        let said = std::error::Error::source(&error).map_or(error.to_string(), |it| it.to_string());
        assert!(said.contains(cause), "{said}");
    }
}
