//! Mines an access log, and prints what to read after a visit.
//!
//! `cargo run --release --example mining -- LOG PAGE...`

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let model =
        awars::Model::from_logs([arguments.next().ok_or("name an access log, and then some pages")?])?;
    for found in model.recommend(arguments, 5) {
        println!("{:3.0}%  {}", found.score * 100.0, found.page);
    }
    Ok(())
}
