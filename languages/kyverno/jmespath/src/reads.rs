//! What an expression reads of its root.

use crate::tree::Node;

pub fn root_paths(node: &Node) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    read(node, &[], &mut paths);
    paths.sort();
    paths.dedup();
    paths
}

/// Notes what `node` reads where the current value is that at `base`.
fn read<'n>(node: &'n Node, base: &[&'n str], paths: &mut Vec<Vec<&'n str>>) {
    let path = follow(node, base, paths);
    paths.extend(path);
}

/// The path of the value that `node` gives, if it has one. What else it reads is noted.
fn follow<'n>(
    node: &'n Node,
    base: &[&'n str],
    paths: &mut Vec<Vec<&'n str>>,
) -> Option<Vec<&'n str>> {
    let operands: Vec<&Node> = match node {
        Node::Current => return Some(base.to_vec()),
        Node::Field(name) => return Some([base, &[name]].concat()),
        Node::Subexpression(left, right) | Node::Pipe(left, right) => {
            let base = follow(left, base, paths)?;
            let noted = paths.len();
            let path = follow(right, &base, paths);
            // The left side is evaluated even if the right side is a constant.
            if path.is_none() && paths.len() == noted {
                paths.push(base);
            }
            return path;
        }
        Node::Index(_) | Node::Slice(_) => vec![&Node::Current],
        Node::Literal(_) | Node::Reference(_) => Vec::new(),
        Node::Or(left, right) | Node::And(left, right) | Node::Comparison(_, left, right) => {
            vec![left, right]
        }
        Node::Not(left)
        | Node::Flatten(left)
        | Node::Projection(left, _)
        | Node::ValueProjection(left, _)
        | Node::Filter { left, .. } => vec![left],
        Node::MultiSelectList(nodes) | Node::Call(_, nodes) => nodes.iter().collect(),
        Node::MultiSelectHash(entries) => entries.iter().map(|(_, node)| node).collect(),
    };
    operands.into_iter().for_each(|it| read(it, base, paths));
    None
}
