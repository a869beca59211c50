use gatecl_boards::BoardSpec;

const SIM: &str = include_str!("../sim.toml");

#[test]
fn the_reference_board_has_its_stated_figures() {
    let BoardSpec { clock_mhz, memory, .. } = BoardSpec::reference();
    assert_eq!((clock_mhz, memory.bytes, memory.data_bits), (250, 1 << 30, 512));
    assert_eq!((memory.latency, memory.bursts_in_flight, memory.alignment()), (40, 32, 256));
}

#[test]
fn a_file_from_windows_reads_the_same() {
    assert_eq!(BoardSpec::parse(&format!("\u{feff}{}", SIM.replace('\n', "\r\n"))), BoardSpec::parse(SIM));
}

#[test]
fn mistakes_are_named() {
    for (right, wrong, cause) in [
        ("clock_mhz", "clock", "line 4: unknown field `clock`"),
        ("clock_mhz = 250", "clock_mhz = 0", "`clock_mhz` is 0"),
        ("data_bits = 512", "data_bits = 96", "powers of two"),
        ("address_bits = 32", "address_bits = 20", "`bytes` is 1073741824"),
        ("format = 1", "format = 9", "format 9"),
    ] {
        let error = BoardSpec::parse(&SIM.replace(right, wrong)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(BoardSpec::find("smi").unwrap_err().to_string().contains("one of sim"));
}
