//! From a manifest's files to a netlist that computes what they say.
//!
//! Where a survey finds constructs that Yosys's front end gets wrong, it reads mended copies of the files.
//! What a survey of those still finds is refused.

use std::fs;
use std::path::Path;

use gatecl_bitstreams::Hardware;
use gatecl_client::{Failure, failure};
use gatecl_netlist::Netlist;

use super::mend::{self, Place};
use super::readmem::{self, Load};
use super::sources::Sources;
use super::survey::Survey;
use super::tokens::{Edit, Tokens};
use super::tree::Node;
use super::unsupported::Construct;
use super::yosys::{Yosys, cannot_stage};

type Elaborated = Result<(Netlist, String), Failure>;

struct Mended<'a> {
    yosys: &'a Yosys<'a>,
    sources: Sources,
    /// Holds what each `$readmemh` reads.
    folder: &'a Path,
}

/// Gives the design, and the warnings.
pub fn elaborate(hardware: &Hardware, directory: &Path) -> Elaborated {
    let (yosys, sources) = (Yosys { hardware, directory }, Sources::new(&hardware.rtl, directory));
    let parsed = yosys.parse(&sources)?;
    let survey = Survey::of(Node(&parsed.tree));
    drop(parsed.tree);
    if !survey.needs_mends() {
        return yosys.netlist(&sources);
    }
    let folder = tempfile::tempdir().map_err(cannot_stage)?;
    let sources = sources.copied(&parsed.included).map_err(cannot_stage)?;
    let mut mended = Mended { yosys: &yosys, sources, folder: folder.path() };
    if survey.has_unpacked_struct {
        mended.check_member_defaults()?;
    }
    mended.mend(&survey);
    if survey.has_asynchronous_reset {
        // A branch cannot always be repeated: it may assign with `=` where the other has `<=`.
        let mut repeated = Mended { sources: mended.sources.clone(), ..mended };
        repeated.edit(|tokens, _| mend::repeated_resets(tokens));
        if let Ok(elaborated) = repeated.elaborate() {
            return Ok(elaborated);
        }
    }
    mended.elaborate()
}

impl Mended<'_> {
    fn edit(&mut self, edits: impl Fn(&Tokens, usize) -> Vec<Edit>) {
        for (file, copy) in self.sources.copies.iter_mut().enumerate() {
            let tokens = Tokens::of(&copy.text);
            copy.text = tokens.edited(edits(&tokens, file));
        }
    }

    fn mend(&mut self, survey: &Survey) {
        let (functions, folder) = (&survey.functions_with_effects, self.folder);
        self.edit(|tokens, _| mend::hoisted_indices(tokens, functions));
        self.edit(|tokens, file| {
            let mut edits = mend::wide_indices(tokens, &survey.arrays_with_signed_index, functions);
            edits.extend(mend::zeroed_variables(tokens, &survey.read_unset));
            edits.extend(mend::labels(tokens, file, &mend::CASE_CHECKS));
            edits.extend(readmem::redirected(tokens, file, folder));
            edits
        });
    }

    fn survey(&self) -> Result<Survey, Failure> {
        Ok(Survey::of(Node(&self.yosys.parse(&self.sources)?.tree)))
    }

    fn elaborate(mut self) -> Elaborated {
        let survey = self.survey()?;
        if let Some(fault) = &survey.fault {
            self.edit(|tokens, file| mend::labels(tokens, file, &mend::LANDMARKS));
            let (construct, place) = self.survey().ok().and_then(|it| it.fault).unwrap_or(fault.clone());
            return Err(self.refusal(place, construct));
        }
        self.edit(|tokens, _| {
            mend::plain_cases(tokens, |at| survey.partial_cases.get(&Some(at)) == Some(&true))
        });
        let loads = survey.loads.iter().filter_map(|it| Load::described(it));
        let staged: Vec<_> = loads.map(|load| (self.stage(&load, &survey), load.key)).collect();
        match self.yosys.netlist(&self.sources) {
            Ok((netlist, mut log)) => {
                let mut warnings: Vec<_> =
                    staged.into_iter().filter_map(|(warnings, _)| warnings.ok()).collect();
                warnings.dedup();
                log.extend(warnings);
                Ok((netlist, log))
            }
            // Only the front end knows which calls run, and it tells by missing their files.
            Err(failed) => {
                let missed = staged.into_iter().filter(|(_, key)| failed.log.contains(key));
                Err(missed.filter_map(|(staged, _)| staged.err()).next().unwrap_or(failed))
            }
        }
    }

    /// Writes the file that a mended call reads, and gives the warnings.
    fn stage(&self, load: &Load, survey: &Survey) -> Result<String, Failure> {
        let refuse = |cause: String| self.refusal(Some(load.place), cause);
        let (name, caller) = (&load.file, &self.sources.copies[load.place.file].path);
        let beside_caller = Some(caller.with_file_name(name)).filter(|it| it.is_file());
        let path = Some(self.yosys.directory.join(name));
        let path = path.clone().filter(|it| it.is_file()).or(beside_caller).or(path).unwrap_or_default();
        let bytes =
            fs::read(&path).map_err(|error| refuse(format!("cannot read {}: {error}", path.display())))?;
        let range = load.range().map_err(|mistake| refuse(mistake.to_string()))?;
        let contents = load
            .contents(&String::from_utf8_lossy(&bytes), range)
            .map_err(|(line, mistake)| failure(format!("{name}:{line}: {mistake}")))?;
        if contents.pads_a_row && survey.loaded_twice.contains(&load.array) {
            let array = &load.array;
            return Err(refuse(format!(
                "{name} fills part of a row of `{array}`, which is not supported where it has other initial values"
            )));
        }
        fs::write(self.folder.join(&load.key), contents.text).map_err(cannot_stage)?;
        Ok(contents
            .warnings
            .iter()
            .map(|(line, warning)| format!("warning: {name}:{line}: {warning}\n"))
            .collect())
    }

    fn check_member_defaults(&self) -> Result<(), Failure> {
        for (file, copy) in self.sources.copies.iter().enumerate() {
            let tokens = Tokens::of(&copy.text);
            if let Some(at) = mend::member_with_default(&tokens) {
                let place = Place { file, line: tokens.lines()(at) };
                return Err(self.refusal(Some(place), Construct::MemberDefault(tokens.get(at).into())));
            }
        }
        Ok(())
    }

    fn refusal(&self, place: Option<Place>, cause: impl std::fmt::Display) -> Failure {
        let Some(Place { file, line }) = place else { return failure(cause) };
        let path = &self.sources.copies[file].path;
        let directory = self.yosys.directory.canonicalize().unwrap_or_default();
        failure(format!("{}:{line}: {cause}", path.strip_prefix(directory).unwrap_or(path).display()))
    }
}
