//! Prints `src/shapes.tsv`, given an API server's OpenAPI schemas. `make generated` runs it.

fn main() -> serde_json::Result<()> {
    let schemas = serde_json::from_reader(std::io::stdin().lock())?;
    print!("{}", admission_patch::table_of(&schemas));
    Ok(())
}
