//! Quorums: the rotations of a set whose differences cover every residue modulo N.
//!
//! Two rotations then always share a member, each contains its owner, and all nodes carry the same load.

/// For N from 2 to 64, the first cover of the least size. They are listed because every run is a fresh process, and
/// searching for a large one takes longer than the run. A test repeats the search.
const LEAST_COVERS: [&[usize]; 63] = [
    &[0, 1],
    &[0, 1],
    &[0, 1, 2],
    &[0, 1, 2],
    &[0, 1, 3],
    &[0, 1, 3],
    &[0, 1, 2, 4],
    &[0, 1, 2, 4],
    &[0, 1, 2, 5],
    &[0, 1, 2, 5],
    &[0, 1, 3, 7],
    &[0, 1, 3, 9],
    &[0, 1, 2, 3, 7],
    &[0, 1, 2, 3, 7],
    &[0, 1, 2, 5, 8],
    &[0, 1, 2, 4, 12],
    &[0, 1, 2, 5, 11],
    &[0, 1, 2, 6, 9],
    &[0, 1, 2, 3, 6, 10],
    &[0, 1, 4, 14, 16],
    &[0, 1, 2, 3, 7, 11],
    &[0, 1, 2, 3, 7, 11],
    &[0, 1, 2, 3, 7, 15],
    &[0, 1, 2, 3, 8, 12],
    &[0, 1, 2, 5, 9, 15],
    &[0, 1, 2, 5, 13, 22],
    &[0, 1, 4, 15, 20, 22],
    &[0, 1, 2, 3, 4, 9, 14],
    &[0, 1, 2, 3, 4, 9, 19],
    &[0, 1, 3, 8, 12, 18],
    &[0, 1, 2, 3, 7, 11, 19],
    &[0, 1, 2, 3, 6, 16, 27],
    &[0, 1, 2, 3, 7, 12, 20],
    &[0, 1, 2, 3, 8, 12, 21],
    &[0, 1, 2, 5, 12, 14, 20],
    &[0, 1, 2, 4, 10, 15, 22],
    &[0, 1, 2, 3, 4, 8, 14, 23],
    &[0, 1, 2, 4, 13, 18, 33],
    &[0, 1, 2, 3, 4, 9, 14, 24],
    &[0, 1, 2, 3, 4, 9, 15, 25],
    &[0, 1, 2, 3, 4, 9, 15, 25],
    &[0, 1, 2, 3, 4, 10, 15, 26],
    &[0, 1, 2, 3, 6, 16, 27, 38],
    &[0, 1, 2, 3, 5, 12, 18, 26],
    &[0, 1, 2, 3, 6, 18, 25, 38],
    &[0, 1, 2, 3, 5, 16, 22, 40],
    &[0, 1, 2, 5, 9, 20, 26, 36],
    &[0, 1, 2, 5, 24, 33, 36, 44],
    &[0, 1, 3, 8, 17, 28, 32, 38],
    &[0, 1, 2, 5, 11, 18, 30, 38],
    &[0, 1, 2, 3, 4, 6, 14, 21, 30],
    &[0, 1, 2, 3, 4, 7, 21, 29, 44],
    &[0, 1, 2, 3, 4, 9, 15, 21, 31],
    &[0, 1, 2, 3, 4, 6, 19, 26, 47],
    &[0, 1, 2, 3, 4, 11, 16, 33, 39],
    &[0, 1, 3, 13, 32, 36, 43, 52],
    &[0, 1, 2, 3, 7, 21, 33, 37, 50],
    &[0, 1, 2, 3, 6, 13, 21, 35, 44],
    &[0, 1, 2, 4, 9, 15, 25, 30, 42],
    &[0, 1, 2, 3, 7, 15, 25, 36, 45],
    &[0, 1, 2, 4, 10, 32, 39, 46, 51],
    &[0, 1, 2, 6, 8, 20, 38, 41, 54],
    &[0, 1, 2, 5, 14, 16, 34, 42, 59],
];

/// The nodes whose votes `node` needs.
pub fn quorum(node: usize, nodes: usize) -> Vec<usize> {
    let cover = LEAST_COVERS.get(nodes - 2).map_or_else(|| wichmann_ruler(nodes / 2), |cover| cover.to_vec());
    cover.into_iter().map(|offset| (node + offset) % nodes).collect()
}

/// Few marks whose differences include every distance up to `length` or more.
fn wichmann_ruler(length: usize) -> Vec<usize> {
    let extent = |(r, s): (usize, usize)| 4 * r * (r + s + 2) + 3 * (s + 1);
    let long_enough = |r| (0..).map(|s| (r, s)).find(|&shape| extent(shape) >= length);
    let (r, s) = (0..=length.isqrt()).filter_map(long_enough).min_by_key(|(r, s)| 4 * r + s).expect("r may be 0");
    let runs = [(1, r), (r + 1, 1), (2 * r + 1, r), (4 * r + 3, s), (2 * r + 2, r + 1), (1, r)];
    let mut marks = vec![0];
    for gap in runs.into_iter().flat_map(|(gap, times)| std::iter::repeat_n(gap, times)) {
        marks.push(marks[marks.len() - 1] + gap);
    }
    marks
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn quorums_have_all_four_properties() {
        for nodes in 2..=100 {
            let quorums: Vec<BTreeSet<usize>> =
                (0..nodes).map(|node| quorum(node, nodes).into_iter().collect()).collect();
            let size = quorum(0, nodes).len();
            for (node, own) in quorums.iter().enumerate() {
                assert!(quorums.iter().all(|other| !own.is_disjoint(other)), "N = {nodes}");
                assert!(own.contains(&node));
                assert_eq!(own.len(), size);
                assert_eq!(quorums.iter().filter(|other| other.contains(&node)).count(), size);
            }
        }
    }

    /// Whether `marks` can grow into a cover of `size`. Any cover can be rotated to start with 0 and 1.
    fn extends_to_cover(marks: &mut Vec<usize>, covered: u128, size: usize, nodes: usize) -> bool {
        let (missing, have) = (nodes - covered.count_ones() as usize, marks.len());
        if missing > size * (size - 1) - have * (have - 1) {
            return false;
        }
        missing == 0
            || (marks[have - 1] + 1..nodes).any(|next| {
                let covered =
                    marks.iter().fold(covered, |all, mark| all | 1 << (next - mark) | 1 << (nodes - next + mark));
                marks.push(next);
                let found = extends_to_cover(marks, covered, size, nodes);
                marks.pop();
                found
            })
    }

    #[test]
    fn no_smaller_cover_exists_up_to_64_nodes() {
        for nodes in 4..=64 {
            let exists = |size| extends_to_cover(&mut vec![0, 1], 0b11 | 1 << (nodes - 1), size, nodes);
            let size = quorum(0, nodes).len();
            assert!(exists(size) && !exists(size - 1), "N = {nodes}");
        }
        assert_eq!(wichmann_ruler(500).len(), 39);
    }
}
