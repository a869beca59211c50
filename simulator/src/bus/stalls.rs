//! Seeded random stalls. Each channel goes through spells of its own, from free to blocked, since
//! queues fill and drain only when one channel is slow for long while another is fast.

use fastrand::Rng;

#[derive(Clone, Copy)]
pub enum Channel {
    ReadAddress,
    ReadData,
    WriteAddress,
    WriteData,
    WriteResponse,
    Control,
    StreamIn,
    StreamOut,
}

#[derive(Clone, Copy, Default)]
struct Spell {
    /// Out of 256.
    chance: u16,
    left: u8,
}

pub struct Stalls {
    random: Rng,
    spells: [Spell; 8],
}

impl Stalls {
    pub fn new(seed: u64) -> Stalls {
        Stalls { random: Rng::with_seed(seed), spells: Default::default() }
    }

    #[inline(never)]
    fn stalls(&mut self, channel: Channel) -> bool {
        let (random, spell) = (&mut self.random, &mut self.spells[channel as usize]);
        if spell.left == 0 {
            let longest = if matches!(channel, Channel::Control) { 6 } else { 100 };
            let chance = [0, 0, 0, 32, 64, 128, 208, 256][random.usize(..8)];
            *spell = Spell { chance, left: random.u8(1..=longest) };
        }
        spell.left -= 1;
        u16::from(random.u8(..)) < spell.chance
    }
}

/// Whether the channel may move in the coming cycle.
#[inline]
pub fn may_move(stalls: &mut Option<Stalls>, channel: Channel) -> bool {
    stalls.as_mut().is_none_or(|stalls| !stalls.stalls(channel))
}
