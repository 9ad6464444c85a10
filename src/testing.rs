//! What the unit tests of several modules start from.

use crate::model::Provider;
use crate::store::{Entry, Source};

/// The provider `notes` with one method, `main`. Each is given further keys, as TOML.
pub fn entry(provider_keys: &str, method_keys: &str) -> Entry {
    let text = format!(
        "name = 'Notes'\ndescription = 'Keep notes.'\ncategories = ['data']\n\
         url_patterns = ['https://mcp.example.com/*']\n{provider_keys}\n\
         [[methods]]\nkey = 'main'\nrisk_tier = 'S3'\nwhen_to_use = 'Always.'\n\
         guidance = 'Connect.'\n{method_keys}"
    );
    let mut file = Source::<Provider>::from_toml("providers/notes.toml".to_owned(), text).unwrap();
    file.value = file.value.with_defaults();
    Entry { provider: Some(file), ..Entry::new("notes".parse().unwrap()) }
}
