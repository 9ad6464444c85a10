//! The TypeScript module that exports the published definitions as `APP_DEFINITIONS`.

use crate::model::Slug;
use crate::store::output::NOTICE;

/// TypeScript reads every word in a JSON file as `string`, which fits no list of words. So this
/// checks the keys, and leaves the words and numbers to the schema that `check` holds them to.
const LOOSENED: &str = "\
type Loosened<T> = T extends string | number ? any : { [Key in keyof T]: Loosened<T[Key]> };
const loosened = <T>(definition: T) => definition as Loosened<T>;
";

/// For `generated/`, where no type can be imported. It fits `AppDefinition[]` as it is.
pub fn standalone(slugs: &[&Slug]) -> String {
    let items = slugs.iter().map(|slug| format!("  loosened({}),\n", identifier(slug)));
    let (imports, items) = (imports(slugs), items.collect::<String>());
    let types = if slugs.is_empty() { String::new() } else { format!("\n{LOOSENED}") };
    format!("// {NOTICE}\n{imports}{types}\nexport const APP_DEFINITIONS = [\n{items}];\n")
}

/// For Paperclip's own tree, beside its types.
pub fn in_checkout(slugs: &[&Slug]) -> String {
    let items = slugs.iter().map(|slug| format!("  {},\n", identifier(slug)));
    format!(
        "// {NOTICE}\n{}import type {{ AppDefinition }} from \"./types/app-definition.js\";\n\n\
         export const APP_DEFINITIONS = [\n{}] as AppDefinition[];\n",
        imports(slugs),
        items.collect::<String>()
    )
}

fn imports(slugs: &[&Slug]) -> String {
    let import = |slug: &&Slug| {
        let path = format!("./app-definitions/{slug}.json");
        format!("import {} from \"{path}\" with {{ type: \"json\" }};\n", identifier(slug))
    };
    slugs.iter().map(import).collect()
}

/// A slug has no underscore, so no two slugs share an identifier.
fn identifier(slug: &Slug) -> String {
    format!("app_{}", slug.replace('-', "_"))
}
