//! Which part of a long list a page keeps.

use std::ops::Range;

/// The stretches of `0..length` nearest to the sorted `anchors`, or to the start if there are none: `limit` places in
/// all, or the anchors alone if they are more.
pub(super) fn around(anchors: &[usize], length: usize, limit: usize) -> Vec<Range<usize>> {
    let within = |radius: usize| {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for &anchor in if anchors.is_empty() { &[0] } else { anchors } {
            let range = anchor.saturating_sub(radius).min(length)..(anchor + radius + 1).min(length);
            match ranges.last_mut() {
                Some(last) if last.end >= range.start => last.end = range.end,
                _ => ranges.push(range),
            }
        }
        ranges
    };
    let mut radius = 0;
    for bit in (0..=length.max(1).ilog2()).rev() {
        if within(radius | 1 << bit).iter().map(Range::len).sum::<usize>() <= limit {
            radius |= 1 << bit;
        }
    }
    within(radius)
}

#[cfg(test)]
mod tests {
    use super::around;

    #[test]
    fn keeps_the_same_distance_on_each_side_of_each_anchor() {
        assert_eq!(around(&[100, 500], 1000, 42), [90..111, 490..511]);
    }

    #[test]
    fn keeps_everything_that_fits() {
        for length in 0..40 {
            for anchor in 0..=length {
                assert!(around(&[anchor], length, length).into_iter().flatten().eq(0..length));
            }
        }
    }

    #[test]
    fn keeps_the_start_when_nothing_stands_out() {
        assert!(around(&[], 1000, 10).into_iter().flatten().eq(0..10));
    }
}
