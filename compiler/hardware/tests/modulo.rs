//! Random problems: the scheduler's answers pass the checker, which is not easily pleased.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use gatecl_hardware::modulo::{Clock, Operation, OperationId, Precedence, Problem, Resource, ResourceId};

fn problem(random: &mut Rng) -> Problem {
    let mut problem = Problem { clock: Clock { period: 12, arrival: 2, phases: 0 }, ..Problem::default() };
    for name in ["multiplier", "port"] {
        problem.resources.push(Resource { name: name.into(), limit: random.u32(1..6), taken: Vec::new() });
    }
    let count = random.usize(1..24);
    for index in 0..count {
        let operands =
            (0..random.usize(0..3).min(index)).map(|_| OperationId::new(random.usize(0..index))).collect();
        let carried = (OperationId::new(random.usize(0..count)), random.u32(1..4));
        let (operation, gap) = (OperationId::new(random.usize(0..count)), random.u32(0..3));
        let distance = random.u32(u32::from(operation.index() >= index)..4);
        let follows = (random.u8(0..8) == 0).then_some(Precedence { operation, gap, distance });
        problem.operations.push(Operation {
            operands,
            follows: follows.into_iter().collect(),
            external: random.bool(),
            carried: Some(carried).filter(|_| random.u8(0..4) == 0),
            latency: if random.bool() { 0 } else { random.u32(1..6) },
            delay: random.u32(0..14),
            ripple: random.u32(0..3),
            output_delay: random.u32(0..5),
            uses: Some(ResourceId::new(random.usize(0..2))).filter(|_| random.bool()),
        });
    }
    problem
}

#[test]
fn solutions_pass_the_checker() {
    let (mut longer, mut refused_if_shorter) = (0, 0);
    for seed in 0..3000 {
        let problem = problem(&mut Rng::with_seed(seed));
        let solution = problem.solve();
        let start = |id: OperationId| solution.timings[id].start;
        assert_eq!(problem.check(solution.interval, start), Ok(()), "seed {seed}:\n{problem}{solution}");
        if solution.interval > 1 {
            longer += 1;
            refused_if_shorter += u32::from(problem.check(solution.interval - 1, start).is_err());
        }
    }
    assert!(longer > 1000 && refused_if_shorter > longer * 9 / 10, "{refused_if_shorter} of {longer}");
}

#[test]
fn operations_keep_out_of_the_phases_that_other_problems_took() {
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let (mut problem, phases) = (problem(random), random.u32(2..8));
        problem.clock.phases = phases;
        for (id, resource) in &mut problem.resources {
            resource.taken = (0..phases).filter(|_| random.bool()).collect();
            let uses =
                problem.operations.values().filter(|it| it.uses == Some(id)).count() + resource.taken.len();
            resource.limit = (uses as u32).div_ceil(phases).max(1);
        }
        let solution = problem.solve();
        assert_eq!(solution.interval % phases, 0);
        assert_eq!(problem.check(solution.interval, |id| solution.timings[id].start), Ok(()), "seed {seed}");
    }
}
