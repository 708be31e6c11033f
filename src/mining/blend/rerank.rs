//! Fits the network that orders the short list, by Adam on the softmax loss, from a fixed seed.

use crate::model::blend::{HIDDEN, Inputs, Network};

/// With fewer, a network learns noise.
const MIN_CASES: usize = 600;
const BATCH: usize = 32;
const MAX_EPOCHS: usize = 30;
const CASES_SEEN: usize = 160_000;
const RATE: f32 = 0.01;
/// The pull towards no correction, as a weight of cases.
const DECAY: f32 = 6.0;

pub struct Case {
    /// Each with the logarithm of its share of the mix.
    pub candidates: Vec<(f32, Inputs)>,
    pub answer: usize,
}

fn parameters(network: &mut Network) -> impl Iterator<Item = &mut f32> {
    network.first.as_flattened_mut().iter_mut().chain(&mut network.second)
}

pub fn fit(cases: &[Case]) -> Option<Network> {
    if cases.len() < MIN_CASES {
        return None;
    }
    let (mut random, mut network) = (fastrand::Rng::with_seed(2005), Network::default());
    parameters(&mut network).for_each(|weight| *weight = (random.f32() - 0.5) * 0.4);
    let mut moments = vec![(0.0f32, 0.0f32); parameters(&mut network).count()];
    let epochs = CASES_SEEN.div_ceil(cases.len()).min(MAX_EPOCHS);
    let (mut order, steps, mut step): (Vec<&Case>, _, _) =
        (cases.iter().collect(), epochs * cases.len().div_ceil(BATCH), 0);
    for _ in 0..epochs {
        random.shuffle(&mut order);
        for batch in order.chunks(BATCH) {
            let mut gradient = Network::default();
            batch.iter().for_each(|case| add_gradient(&network, case, &mut gradient));
            step += 1;
            let rate = RATE * (1.0 - step as f32 / steps as f32) * (step as f32 / 50.0).min(1.0);
            for ((weight, gradient), (mean, square)) in
                parameters(&mut network).zip(parameters(&mut gradient)).zip(&mut moments)
            {
                let gradient = *gradient / BATCH as f32 + *weight * DECAY / cases.len() as f32;
                (*mean, *square) =
                    (0.9 * *mean + 0.1 * gradient, 0.99 * *square + 0.01 * gradient * gradient);
                *weight -= rate * *mean / (square.sqrt() + 1e-6);
                // Subnormal numbers are very slow, and an unused weight decays into them.
                if weight.abs() < 1e-12 && mean.abs() < 1e-12 {
                    (*weight, *mean, *square) = (0.0, 0.0, 0.0);
                }
            }
        }
    }
    Some(network)
}

fn add_gradient(network: &Network, case: &Case, gradient: &mut Network) {
    let hidden: Vec<[f32; HIDDEN]> =
        case.candidates.iter().map(|(_, inputs)| network.hidden(inputs)).collect();
    let odds: Vec<f32> = case
        .candidates
        .iter()
        .zip(&hidden)
        .map(|((base, _), hidden)| (base + network.output(hidden)).clamp(-60.0, 60.0).exp())
        .collect();
    let total: f32 = odds.iter().sum();
    for (place, ((_, inputs), hidden)) in case.candidates.iter().zip(&hidden).enumerate() {
        let error = odds[place] / total - f32::from(place == case.answer);
        let inner: [f32; HIDDEN] =
            std::array::from_fn(|unit| if hidden[unit] > 0.0 { error * network.second[unit] } else { 0.0 });
        gradient.second.iter_mut().zip(hidden).for_each(|(sum, unit)| *sum += error * unit);
        for (input, sums) in inputs.iter().zip(&mut gradient.first) {
            sums.iter_mut().zip(&inner).for_each(|(sum, inner)| *sum += input * inner);
        }
    }
}
