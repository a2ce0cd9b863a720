//! The broker's rule for one consumer's credit.

use std::fmt;

use crate::wire::FlowCredit;

/// How many bytes the broker may still send.
///
/// It sends while the balance is above 0 and charges afterwards: 1 credit buys a 175-byte frame and leaves -174.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Balance {
    Metered(i32),
    /// Flow control has been disabled, for good.
    Unlimited,
}

/// Credit other than -1 after flow control was disabled, on which the broker throws a `NullPointerException`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CreditAfterDisable;

impl Default for Balance {
    fn default() -> Self {
        Self::Metered(0)
    }
}

impl Balance {
    /// Applies a flow-credit packet, and says whether it prompts delivery.
    ///
    /// From -174, a credit of 174 gives 0 and no prompt, and 175 gives 1 and a prompt. A credit of 0 forgives the
    /// debt. The sum wraps as a Java `int` does: 2147483647 and then 1 give -2147483648.
    #[inline]
    pub fn receive(&mut self, credits: i32) -> Result<bool, CreditAfterDisable> {
        let before = *self;
        *self = match (before, credits) {
            (_, FlowCredit::DISABLE) => Self::Unlimited,
            (Self::Unlimited, _) => return Err(CreditAfterDisable),
            (_, FlowCredit::RESET) => Self::Metered(0),
            (Self::Metered(bytes), _) => Self::Metered(bytes.wrapping_add(credits)),
        };
        Ok(*self == Self::Unlimited || (!before.allows_delivery() && self.allows_delivery()))
    }

    /// Charges a frame that has been sent, length prefix included.
    #[inline]
    pub fn charge(&mut self, frame_size: usize) {
        if let Self::Metered(bytes) = self {
            *bytes = bytes.wrapping_sub(frame_size as i32);
        }
    }

    #[inline]
    pub fn allows_delivery(self) -> bool {
        self.shortfall() == 0
    }

    /// The least credit that would let the next frame go: 175 at a balance of -174.
    #[inline]
    pub fn shortfall(self) -> i64 {
        self.bytes().map_or(0, |bytes| (1 - i64::from(bytes)).max(0))
    }

    /// The balance as a number, unless it is unlimited.
    #[inline]
    pub fn bytes(self) -> Option<i32> {
        match self {
            Self::Metered(bytes) => Some(bytes),
            Self::Unlimited => None,
        }
    }
}

impl fmt::Display for Balance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Metered(bytes) => bytes.fmt(out),
            Self::Unlimited => "unlimited".fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Balance::{Metered, Unlimited};
    use super::*;

    #[test]
    fn each_credit_gives_the_brokers_balance_and_prompt() {
        for (before, credits, after, prompts) in [
            (Metered(0), 1, Metered(1), true),
            (Metered(1), 1, Metered(2), false),
            (Metered(-174), 174, Metered(0), false),
            (Metered(-174), 175, Metered(1), true),
            (Metered(-174), 0, Metered(0), false),
            (Metered(500), 0, Metered(0), false),
            (Metered(500), -2, Metered(498), false),
            (Metered(i32::MAX), 1, Metered(i32::MIN), false),
            (Metered(-1), i32::MIN, Metered(i32::MAX), true),
            (Metered(500), -1, Unlimited, true),
            (Unlimited, -1, Unlimited, true),
        ] {
            let mut balance = before;
            assert_eq!((balance.receive(credits), balance), (Ok(prompts), after), "{before} and then {credits}");
        }
    }

    #[test]
    fn credit_after_disable_fails_and_changes_nothing() {
        for credits in [0, 1, -2] {
            let mut balance = Unlimited;
            assert_eq!((balance.receive(credits), balance), (Err(CreditAfterDisable), Unlimited));
        }
    }

    #[test]
    fn a_charge_leaves_a_debt_that_the_shortfall_clears() {
        let mut balance = Metered(1);
        assert!(balance.allows_delivery());
        balance.charge(175);
        assert_eq!((balance, balance.shortfall(), balance.allows_delivery()), (Metered(-174), 175, false));
        assert_eq!(Metered(i32::MIN).shortfall(), 2_147_483_649);
        assert_eq!(balance.to_string(), "-174");
    }
}
