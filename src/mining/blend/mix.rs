//! Fits the mix: the weights under which the pages really read next are likeliest.

use crate::model::blend::{Features, dot};

/// The weights before any case is seen, which a very small site mostly keeps.
pub const PRIOR: Features = [
    [0.30, 0.15, 0.05, 0.10, 0.02, 0.01, 0.03, 0.01],
    [0.06, 0.05, 0.02, 0.04, 0.01, 0.005, 0.01, 0.003],
    [0.03, 0.03, 0.01, 0.03, 0.01, 0.005, 0.01, 0.003],
    [0.30, 0.05, 0.10, 0.0, 0.0, 0.0, 0.0, 0.0],
];
/// How many cases the prior is worth.
const PRIOR_CASES: f32 = 150.0;
const ROUNDS: usize = 30;

/// Each case is the features of the page read next, and the sum of all pages' features. Every
/// round is a multiplicative update, which keeps the weights positive and cannot lower the likelihood.
pub fn fit(cases: &[(Features, Features)]) -> Features {
    let mut weights = PRIOR;
    for _ in 0..ROUNDS {
        let (mut earned, mut offered) = (Features::default(), Features::default());
        for (next, all) in cases {
            for (features, sum) in [(next, &mut earned), (all, &mut offered)] {
                let score = weights
                    .iter()
                    .zip(features)
                    .map(|(weights, values)| dot(weights, values))
                    .sum::<f32>()
                    .max(1e-12);
                sum.as_flattened_mut()
                    .iter_mut()
                    .zip(features.as_flattened())
                    .for_each(|(sum, value)| *sum += value / score);
            }
        }
        for (at, weight) in weights.as_flattened_mut().iter_mut().enumerate() {
            let part = |features: &Features| features.as_flattened()[at];
            *weight = (*weight * part(&earned) + PRIOR_CASES * part(&PRIOR)) / (part(&offered) + PRIOR_CASES);
        }
    }
    weights
}
