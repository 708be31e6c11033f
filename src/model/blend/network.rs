//! One hidden layer that corrects the logarithm of a page's score in the mix.

use serde::{Deserialize, Serialize};

use super::signals::{FEATURES, Features, GENERAL};

pub const HIDDEN: usize = 16;
pub const INPUTS: usize = FEATURES * 8;
/// Evidence much below this is as good as none.
const FAINT: f32 = 0.002;

pub type Inputs = [f32; INPUTS];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Network {
    pub first: [[f32; HIDDEN]; INPUTS],
    pub second: [f32; HIDDEN],
}

/// The features on a logarithmic scale. Their five unused places take the share of the mix, the
/// visit's context and a constant.
pub fn inputs(features: &Features, share: f32, context: [f32; 3]) -> Inputs {
    // The bits of a float are its logarithm, near enough, and the same on every machine.
    let logarithm =
        |value: f32| ((1.0 + value / FAINT).to_bits() - 1f32.to_bits()) as i32 as f32 / (6 << 23) as f32;
    let mut features = *features;
    features[GENERAL][3] = share;
    let mut inputs: Inputs = std::array::from_fn(|at| logarithm(features[at / 8][at % 8]));
    inputs[INPUTS - 4..].copy_from_slice(&[context[0], context[1], context[2], 1.0]);
    inputs
}

impl Network {
    pub fn hidden(&self, inputs: &Inputs) -> [f32; HIDDEN] {
        let mut hidden = [0.0; HIDDEN];
        for (input, weights) in inputs.iter().zip(&self.first) {
            hidden.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
        }
        hidden.map(|sum: f32| sum.max(0.0))
    }

    pub fn output(&self, hidden: &[f32; HIDDEN]) -> f32 {
        hidden.iter().zip(&self.second).map(|(unit, weight)| unit * weight).sum()
    }

    pub(super) fn correction(&self, inputs: &Inputs) -> f32 {
        self.output(&self.hidden(inputs)).clamp(-30.0, 30.0)
    }
}
