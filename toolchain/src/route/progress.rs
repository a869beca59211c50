//! What the user is told of nextpnr's log. No result depends on it.

#[derive(Default)]
pub struct Steps {
    arcs: Option<u64>,
    /// The tenths of the routing that have been told of.
    tenths: u64,
}

impl Steps {
    pub fn after(&mut self, line: &str) -> Option<String> {
        let line = line.strip_prefix("Info:")?.trim();
        if line.starts_with("Device utilisation") {
            return Some("Placing".into());
        }
        if let Some(count) = line.strip_prefix("Routing ").and_then(|it| it.strip_suffix(" arcs.")) {
            self.arcs = count.parse().ok();
            return Some("Routing".into());
        }
        // A row of the router's table has the arcs that remain in its fourth column.
        let (arcs, left) = (self.arcs?, line.split('|').nth(3)?.trim().parse::<u64>().ok()?);
        let tenths = (arcs.saturating_sub(left) * 10)
            .checked_div(arcs)
            .filter(|it| (self.tenths + 1..10).contains(it))?;
        self.tenths = tenths;
        Some(format!("Routing: {tenths}0%"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_tenth_is_told_once() {
        let row = |left| {
            format!("Info:       1000 |       50        949 |   50   949 |     {left}|       0.5       0.5|")
        };
        let log = [
            "Info: Device utilisation:".into(),
            "Info: Routing 2000 arcs.".into(),
            row(1900),
            row(1500),
            row(1600),
            row(0),
        ];
        let mut steps = super::Steps::default();
        let told: Vec<_> = log.iter().filter_map(|line: &String| steps.after(line)).collect();
        assert_eq!(told, ["Placing", "Routing", "Routing: 20%"]);
    }
}
