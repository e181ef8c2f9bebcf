//! Accounts between which money moves, so that every read must find the same total.

use super::subject::{Finding, Objection, Op, Subject, violation};
use crate::history::value::{Kind, ValueId};
use crate::model::Verb;

/// A read of every account: a map, or a list of balances.
struct Statement<'a> {
    op: &'a Op,
    /// Sorted. A list has none.
    accounts: Vec<ValueId>,
    balances: Vec<ValueId>,
}

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    let mut reads: Vec<&Op> = subject.ops.iter().filter(|op| op.verb == Verb::Read).collect();
    reads.sort_by_key(|op| op.end);
    let Some(first) = reads.first() else {
        return Err(Objection::Undecided("no read succeeded, so nothing shows the balances".to_owned()));
    };
    let first = Statement::of(subject, first)?;
    let first_total = first.total(subject)?;
    let expected = subject.options.total.map_or(first_total, i128::from);
    if subject.options.total.is_none() {
        let at = subject.at(first.op.index);
        subject
            .note
            .get_or_init(|| format!("the total, {expected}, is that of the first read {at}; --total sets another"));
    }
    for read in reads {
        let statement = Statement::of(subject, read)?;
        let total = statement.total(subject)?;
        let (opening, the_first) =
            (|| opening(subject, read), || format!("the first read {}", subject.at(first.op.index)));
        if let Some(difference) = statement.difference(subject, &first) {
            return Err(violation([first.op.index, read.index], format!("{} {difference} {}", opening(), the_first())));
        }
        if total != expected {
            let but = format!("{} balances that add up to {total}, but", opening());
            return Err(match subject.options.total {
                Some(_) => violation([read.index], format!("{but} the total is {expected}")),
                None => violation([first.op.index, read.index], format!("{but} {} found {expected}", the_first())),
            });
        }
    }
    Ok(())
}

fn opening(subject: &Subject<'_>, read: &Op) -> String {
    format!("the read by {} {} found", subject.who(read.index), subject.at(read.index))
}

impl<'a> Statement<'a> {
    fn of(subject: &Subject<'_>, op: &'a Op) -> Result<Self, Objection> {
        let values = subject.values();
        let (accounts, balances) = match (values.as_map(op.value), values.kind(op.value)) {
            (Some(pairs), _) => pairs.iter().map(|&[account, balance]| (account, balance)).unzip(),
            (None, Kind::List | Kind::Nil) => (Vec::new(), values.items(op.value).to_vec()),
            _ => return Err(subject.refuse(op, "a map from accounts to balances")),
        };
        if values.items(op.value).is_empty() {
            return Err(violation([op.index], format!("{} no accounts", opening(subject, op))));
        }
        Ok(Statement { op, accounts, balances })
    }

    fn account(&self, subject: &Subject<'_>, at: usize) -> String {
        format!("account {}", self.accounts.get(at).map_or_else(|| at.to_string(), |&account| subject.show(account)))
    }

    /// Also checks each balance.
    fn total(&self, subject: &Subject<'_>) -> Result<i128, Objection> {
        let mut total = 0_i128;
        for (at, &balance) in self.balances.iter().enumerate() {
            let found = |what: String| {
                violation(
                    [self.op.index],
                    format!("{} {what} in {}", opening(subject, self.op), self.account(subject, at)),
                )
            };
            total = match subject.values().as_integer(balance) {
                _ if balance.is_nil() => return Err(found("nil".to_owned())),
                Some(debt @ ..0) if !subject.options.allow_negative => {
                    return Err(found(format!("the negative balance {debt}")));
                }
                amount => amount
                    .and_then(|amount| total.checked_add(amount))
                    .ok_or_else(|| subject.refuse(self.op, "a map from accounts to integer balances"))?,
            };
        }
        Ok(total)
    }

    fn difference(&self, subject: &Subject<'_>, first: &Self) -> Option<String> {
        if self.accounts == first.accounts && self.balances.len() == first.balances.len() {
            return None;
        }
        let only_in =
            |one: &Self, other: &Self| one.accounts.iter().position(|name| other.accounts.binary_search(name).is_err());
        Some(match (only_in(first, self), only_in(self, first)) {
            (Some(at), _) => format!("no {}, which is in", first.account(subject, at)),
            (_, Some(at)) => format!("an {} that is not in", self.account(subject, at)),
            _ => format!("{} accounts, and not the {} of", self.balances.len(), first.balances.len()),
        })
    }
}
