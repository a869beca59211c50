//! Reads the diagnostics of Clang and of Yosys's front end, which come only as text:
//! `FILE:LINE:COLUMN: SEVERITY: MESSAGE`, with quotations of the source between them.

use regex_lite::Regex;

use crate::protocol::Failure;

/// The failure of a tool that printed `log`, in which warnings may come before the first error.
pub fn refusal(log: String) -> Failure {
    let heading =
        Regex::new(r"^(?:\S.*?: )??(fatal error|error|warning|note|remark): ").expect("it is well formed");
    let is_error =
        |line: &&str| heading.captures(line).is_some_and(|it| matches!(&it[1], "error" | "fatal error"));
    let first_error = log.lines().find(is_error).map(String::from);
    let failure = Failure::program(log);
    Failure { first_error: first_error.unwrap_or(failure.first_error), ..failure }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_error_is_told_by_its_severity_and_not_by_a_word() {
        let warning = "In file included from error.cl:1:\n\
            error.h:2:9: warning: unused variable 'error': error: no\n    2 | int error; // a: error: b\n";
        for error in
            ["my error.cl:3:1: error: expected ';'", "k.cl:1:10: fatal error: no file", "error: bad option"]
        {
            let log = format!("{warning}{error}\nk.cl:9:1: error: another\n2 errors generated.\n");
            let failure = super::refusal(log.clone());
            assert_eq!((&*failure.first_error, failure.log), (error, log));
        }
        assert_eq!(super::refusal("no diagnostic\nat all\n".into()).first_error, "no diagnostic");
    }
}
