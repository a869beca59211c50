//! Brings a program within its budget: caches shrink first, then kernels get designs apart, and then they are folded.
//! What a design then leaves of the budget goes to lanes.

use gatecl_boards::BoardSpec;
use gatecl_ir::Program;
use gatecl_netlist::Area;

use super::budget::area_from;
use super::memories::{blocks_of_cache, deep_caches};
use super::{Allowance, Budget, Explored, WidthLimit, asked_shape, explore, folding, lanes};
use crate::convert::Input;
use crate::error::Error;
use crate::{estimate, part};

struct Fitter<'a> {
    budget: &'a Budget,
    board: &'a BoardSpec,
    /// What each design has beside its kernels.
    shell: Area,
}

/// The kernels of each design, in the program's order.
pub fn designs<'a>(
    program: &'a Program,
    board: &'a BoardSpec,
    budget: &Budget,
) -> Result<Vec<Vec<Explored<'a>>>, Error> {
    let shell = part::on_board(estimate::of_design(&program.channels, &board.memory), board);
    let fitter = Fitter { budget, board, shell };
    let mut designs = grouped(program, board, &fitter)?;
    designs.iter_mut().filter(|_| budget.may_widen).try_for_each(|it| fitter.widen(it))?;
    Ok(designs)
}

fn grouped<'a>(
    program: &'a Program,
    board: &'a BoardSpec,
    fitter: &Fitter,
) -> Result<Vec<Vec<Explored<'a>>>, Error> {
    let budget = fitter.budget;
    let allowance = Allowance::within(board, budget);
    let all = || -> Result<Vec<Explored>, Error> {
        let inputs =
            program.kernels.iter().map(|kernel| Input { kernel, channels: &program.channels, board });
        inputs
            .map(|input| explore(input, Allowance { shape: asked_shape(input, allowance)?, ..allowance }))
            .collect()
    };
    let mut kernels = all()?;
    // A kernel that waits on a channel keeps the board, perhaps for a launch that follows one of any other kernel.
    let is_one_piece = kernels.len() < 2
        || !program.channels.is_empty()
        || program.kernels.iter().any(|it| it.attributes.autorun);
    if is_one_piece {
        fitter.fit(&mut kernels)?;
        return Ok(vec![kernels]);
    }
    if budget.holds(Area { bram36: 0, ..fitter.total(&kernels) }) {
        fitter.shrink_caches(&mut kernels)?;
        if fitter.holds(&kernels) {
            return Ok(vec![kernels]);
        }
        kernels = all()?;
    }
    let mut designs: Vec<Vec<Explored>> = Vec::new();
    for mut kernel in kernels {
        fitter.fit(std::slice::from_mut(&mut kernel))?;
        match designs.iter_mut().find(|design| budget.holds(fitter.total(design) + kernel.area)) {
            Some(design) => design.push(kernel),
            None => designs.push(vec![kernel]),
        }
    }
    Ok(designs)
}

impl Fitter<'_> {
    fn total(&self, kernels: &[Explored]) -> Area {
        kernels.iter().map(|it| it.area).fold(self.shell, |sum, it| sum + it)
    }

    fn holds(&self, kernels: &[Explored]) -> bool {
        self.budget.holds(self.total(kernels))
    }

    fn excess_blocks(&self, kernels: &[Explored]) -> u64 {
        self.total(kernels).bram36.saturating_sub(self.budget.limits.bram36)
    }

    /// Each kernel in turn may take an equal share of what is left.
    fn widen(&self, kernels: &mut [Explored]) -> Result<(), Error> {
        let free: Vec<usize> =
            (0..kernels.len()).filter(|&it| kernels[it].input.kernel.attributes.lanes.is_none()).collect();
        for (done, &at) in free.iter().enumerate() {
            let (total, own, sharers) = (self.total(kernels), kernels[at].area, (free.len() - done) as u64);
            let limits =
                area_from(|it| it.of(own) + it.of(self.budget.limits).saturating_sub(it.of(total)) / sharers);
            match kernels[at].folded_for.or((!self.holds(kernels)).then(|| self.budget.scarcest(total).0)) {
                Some(resource) => kernels[at].width_limit = WidthLimit::Resource { resource },
                None => lanes::widen(&mut kernels[at], &Budget { limits, ..*self.budget })?,
            }
        }
        Ok(())
    }

    /// As near as it comes.
    fn fit(&self, kernels: &mut [Explored]) -> Result<(), Error> {
        self.shrink_caches(kernels)?;
        self.shrink_memories(kernels)?;
        if self.budget.may_fold && !self.holds(kernels) {
            folding::fold(kernels, self.shell, self.budget)?;
            if !self.holds(kernels) && kernels.iter().any(folding::may_share_one_cache) {
                self.share_caches(kernels)?;
            }
        }
        Ok(())
    }

    /// The last resort, as the accesses then take a cycle each. It is kept only if it helps.
    fn share_caches<'a>(&self, kernels: &mut [Explored<'a>]) -> Result<(), Error> {
        let (scarcest, before) = self.budget.scarcest(self.total(kernels));
        let again = |it: &Explored<'a>| explore(it.input, Allowance { has_one_cache: true, ..it.allowance });
        let mut smaller = kernels.iter().map(again).collect::<Result<Vec<_>, _>>()?;
        self.shrink_caches(&mut smaller)?;
        if !self.holds(&smaller) {
            folding::fold(&mut smaller, self.shell, self.budget)?;
        }
        if self.holds(&smaller)
            || self.budget.scarcest(self.total(&smaller)).1 * folding::NEAR_ENOUGH < before * 100
        {
            for (kernel, new) in kernels.iter_mut().zip(smaller) {
                let folded_for = folding::may_share_one_cache(kernel).then_some(scarcest).or(new.folded_for);
                *kernel = Explored { folded_for, ..new };
            }
        }
        Ok(())
    }

    /// Takes deep caches from the kernels that have the most.
    fn shrink_caches(&self, kernels: &mut [Explored]) -> Result<(), Error> {
        loop {
            let mut counts: Vec<u32> = kernels.iter().map(|it| deep_caches(&it.lowered.graph)).collect();
            let (mut excess, before) = (self.excess_blocks(kernels), counts.clone());
            while let Some(most) =
                (0..counts.len()).filter(|&it| excess > 0 && counts[it] > 0).max_by_key(|&it| counts[it])
            {
                counts[most] -= 1;
                let freed = blocks_of_cache(&self.board.memory) * kernels[most].lowered.graph.choices.copies;
                excess = excess.saturating_sub(freed.into());
            }
            if counts == before {
                return Ok(());
            }
            for (kernel, (deep_caches, _)) in
                kernels.iter_mut().zip(counts.into_iter().zip(before)).filter(|it| it.1.0 != it.1.1)
            {
                *kernel = explore(kernel.input, Allowance { deep_caches, ..kernel.allowance })?;
            }
        }
    }

    /// Fewer copies of each RAM and fewer work-items in flight, for the kernels that take the most.
    fn shrink_memories(&self, kernels: &mut [Explored]) -> Result<(), Error> {
        let is_over = |kernels: &[Explored]| {
            self.excess_blocks(kernels) > 0 || self.total(kernels).uram > self.budget.limits.uram
        };
        let memory = |it: &Explored| it.area.bram36 + it.area.uram;
        let mut allowances: Vec<Allowance> = kernels.iter().map(|it| it.allowance).collect();
        while is_over(kernels) {
            let shrinkable =
                (0..kernels.len()).filter(|&it| allowances[it].block_rams > 0 && memory(&kernels[it]) > 0);
            let Some(largest) = shrinkable.max_by_key(|&it| memory(&kernels[it])) else { break };
            allowances[largest].block_rams /= 2;
            let smaller = explore(kernels[largest].input, allowances[largest])?;
            if memory(&smaller) < memory(&kernels[largest]) {
                kernels[largest] = smaller;
            }
        }
        Ok(())
    }
}
