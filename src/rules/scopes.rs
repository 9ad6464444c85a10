//! The requested scopes against the tools that need them.

use super::Found;
use crate::finding::Code;
use crate::review::MethodStatus;
use crate::text;

pub fn least_privilege(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    if method.scopes().is_empty() {
        return;
    }
    let Some(fit) = status.scope_fit() else { return };
    for (scope, tools) in &fit.lacking {
        let message =
            format!("`{scope}` is not requested, and is needed by {}", text::quoted(tools));
        found.push(method.flag(Code::ScopeLacking, "scopes", message).about(scope));
    }
    for (index, scope) in method.scopes().iter().enumerate() {
        if fit.unneeded.contains(&scope.as_str()) {
            let message = format!("no tool that can run needs `{scope}`");
            found.push(method.flag(Code::ScopeUnneeded, &format!("scopes/{index}"), message));
        }
    }
}
