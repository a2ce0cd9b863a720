//! Whose turn it is among a queue's consumers (`QueueConsumersImpl`).

/// Consumers in tiers by priority, highest first. Each tier takes turns in order of joining.
#[derive(Default)]
pub(super) struct Rota {
    tiers: Vec<Tier>,
}

struct Tier {
    priority: i32,
    slots: Vec<usize>,
    next: usize,
}

impl Rota {
    pub fn len(&self) -> usize {
        self.tiers.iter().map(|tier| tier.slots.len()).sum()
    }

    pub fn join(&mut self, slot: usize, priority: i32) {
        match self.tiers.binary_search_by(|tier| priority.cmp(&tier.priority)) {
            Ok(index) => self.tiers[index].slots.push(slot),
            Err(index) => self.tiers.insert(index, Tier { priority, slots: vec![slot], next: 0 }),
        }
        self.restart();
    }

    pub fn leave(&mut self, slot: usize) {
        self.tiers.iter_mut().for_each(|tier| tier.slots.retain(|&other| other != slot));
        self.tiers.retain(|tier| !tier.slots.is_empty());
        self.restart();
    }

    fn restart(&mut self) {
        self.tiers.iter_mut().for_each(|tier| tier.next = 0);
    }

    /// Offers the turn to each consumer at most once, until one takes it. The next round starts after that one.
    pub fn offer<T>(&mut self, mut take: impl FnMut(usize) -> Option<T>) -> Option<T> {
        self.tiers.iter_mut().find_map(|tier| {
            (0..tier.slots.len()).find_map(|_| {
                let slot = tier.slots[tier.next];
                tier.next = (tier.next + 1) % tier.slots.len();
                take(slot)
            })
        })
    }
}
