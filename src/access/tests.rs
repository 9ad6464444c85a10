use super::*;
use crate::store::Entry;
use crate::testing::entry;

const URL: &str = "server_url = 'https://mcp.example.com/mcp'\n";
const COMMAND: &str = "transport = 'local_stdio'\ncommand = ['srv', '--quiet']\n";
const PROJECT: &str = "tenant_fields = [{ key = 'project', label = 'P', required = true, \
    transport = { location = 'query', name = 'ref' } }]\n";

/// What the first method is sent, or why it is not, when a user has `variables` and gives `fields`.
fn dialled(entry: &Entry, variables: &str, fields: &str) -> String {
    let pairs = |text: &str| -> Vec<(String, String)> {
        let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let method = entry.methods().next().unwrap();
    let given = Given::Alone { fields: pairs(fields).into_iter().collect() };
    let environment: Environment = pairs(variables).into_iter().collect();
    let endpoint = Access::of(method).map_err(|why| why.to_string()).and_then(|access| {
        let supplied = environment.supplied(method, &access, &given);
        supplied.and_then(|supplied| access.bind(&supplied)).map_err(|why| why.to_string())
    });
    match endpoint.map(|endpoint| endpoint.transport) {
        Ok(Transport::Http { url, headers }) => {
            let headers = headers.iter().map(|(n, v)| format!(" {n}: {}", v.to_str().unwrap()));
            format!("{url}{}", headers.collect::<String>())
        }
        Ok(Transport::Stdio(crate::process::Launch { command, env, .. }, _)) => {
            let env = env.iter().map(|(name, value)| format!("{name}={value} "));
            env.collect::<String>() + &command.join(" ")
        }
        Err(why) => why,
    }
}

#[test]
fn a_method_and_what_is_supplied_make_one_endpoint() {
    let key = |location| format!("key_placement = {{ location = '{location}', name = 'K' }}\n");
    let template = "server_url_template = 'https://{host}:{port}/mcp'\ntenant_fields = [\
        { key = 'host', label = 'H' }, { key = 'port', label = 'P', default_value = '8443' }]\n";
    let flags = "tenant_fields = [\
        { key = 'ro', label = 'R', type = 'checkbox', default_value = false, \
          transport = { location = 'query', name = 'ro', omit_false = true } },\
        { key = 'sets', label = 'S', transport = { location = 'header', name = 'X-Sets', format = 'csv' } }]\n";
    let one_of = "config_requirements = { at_least_one_of = ['ro', 'sets'] }\n";
    let two_keys = "credential_fields = [{ key = 'a', label = 'A' }, { key = 'b', label = 'B' }]\n";
    let no_default = flags.replace("default_value = false,", "");
    let run = |arguments| format!("transport = 'local_stdio'\ncommand = ['srv', {arguments}]\n");
    let second = |location| {
        let placed = format!("label = 'B', placement = {{ location = '{location}', name = 'J' }}");
        two_keys.replace("label = 'B'", &placed)
    };
    let folders = "tenant_fields = [{ key = 'DIR', label = 'D' }, { key = 'dir', label = 'D' }]\n";
    #[rustfmt::skip]
    let cases = [
        ("none", URL.to_owned(), "CATALOG_TOKEN=t", "", "https://mcp.example.com/mcp"),
        ("oauth", URL.to_owned(), "CATALOG_TOKEN=t", "", "https://mcp.example.com/mcp authorization: Bearer t"),
        ("api_key", URL.to_owned() + &key("header"), "CATALOG_TOKEN_NOTES__MAIN=t", "", "https://mcp.example.com/mcp k: t"),
        ("api_key", URL.to_owned() + &key("query"), "CATALOG_TOKEN=a&b", "", "https://mcp.example.com/mcp?K=a%26b"),
        ("api_key", URL.to_owned() + &key("body_json"), "", "", "a key placed in `body_json` cannot be sent to an MCP URL"),
        ("api_key", URL.to_owned() + two_keys, "CATALOG_TOKEN=t", "", "it requires the field `b`, which only its own product's form can fill"),
        ("none", URL.to_owned() + PROJECT, "", "", "it needs `--field project=VALUE`"),
        ("none", URL.to_owned() + PROJECT, "", "project= ", "`--field project` needs a value"),
        ("none", URL.to_owned() + PROJECT, "", "project=a b", "https://mcp.example.com/mcp?ref=a+b"),
        ("none", URL.to_owned() + PROJECT, "CATALOG_FIELDS_NOTES__MAIN=project='a b'", "", "https://mcp.example.com/mcp?ref=a+b"),
        ("none", URL.to_owned() + PROJECT, "", "other=1", "`--field other` is unknown: the method's fields are `project`"),
        ("none", URL.to_owned() + flags, "", "sets=a, b", "https://mcp.example.com/mcp x-sets: a,b"),
        ("none", URL.to_owned() + flags, "", "ro=yes", "`--field ro` must be one of `true`, `false`"),
        ("none", URL.to_owned() + one_of + &no_default, "", "", "it needs `--field ro=VALUE` or `--field sets=VALUE`"),
        ("none", template.to_owned(), "", "", "it needs `--field host=VALUE`"),
        ("none", template.to_owned(), "", "host=a.example.com", "https://a.example.com:8443/mcp"),
        ("none", template.to_owned(), "", "host=a.test/x", "`https://a.test%2Fx:8443/mcp` is not a URL"),
        ("none", "generated_url = true\n".to_owned(), "", "", "each user has their own URL; supply one as CATALOG_URL"),
        ("none", "generated_url = true\n".to_owned(), "CATALOG_URL=https://other.example/s", "", "the URL in the environment matches none of the provider's `url_patterns`"),
        ("none", "generated_url = true\n".to_owned() + PROJECT, "CATALOG_URL=https://mcp.example.com/s?ref=all", "project=a", "https://mcp.example.com/s?ref=a"),
        ("none", URL.to_owned() + COMMAND, "", "", "it needs exactly one URL or command"),
        ("none", COMMAND.to_owned() + "env = ['MODE', 'CATALOG_STATE_KEY']\n", "PATH=/bin;MODE=ro;OTHER=x;CATALOG_STATE_KEY=k", "", "PATH=/bin MODE=ro srv --quiet"),
        ("none", COMMAND.to_owned() + PROJECT, "", "project=a", "the value for `ref` cannot be sent to a command"),
        ("api_key", COMMAND.to_owned() + &key("env"), "K=own", "", "K=own srv --quiet"),
        ("api_key", COMMAND.to_owned() + &key("env"), "K=own;CATALOG_TOKEN=t", "", "K=t srv --quiet"),
        ("api_key", COMMAND.to_owned() + &key("header"), "", "", "a command takes a key only at the location `env` or `argument`"),
        ("api_key", COMMAND.to_owned() + &key("argument"), "", "", "its command has no slot `{K}` for the key"),
        ("api_key", run("'--key={K}'") + &key("argument"), "K={K}", "", "srv --key={K}"),
        ("api_key", run("'--key={K}'") + &key("argument"), "CATALOG_TOKEN=t", "", "srv --key=t"),
        ("api_key", run("'--key={K}'") + &key("argument"), "", "", "it lacks a key; set K or CATALOG_TOKEN"),
        ("api_key", run("'{J}'") + &key("env") + &second("argument"), "K=k;J=j", "", "K=k srv j"),
        ("api_key", COMMAND.to_owned() + &key("env") + &second("env"), "CATALOG_KEYS=b=j", "", "J=j srv --quiet"),
        ("oauth", URL.to_owned() + &second("header"), "CATALOG_TOKEN=t;CATALOG_KEYS_NOTES__MAIN=b=j", "", "https://mcp.example.com/mcp authorization: Bearer t j: j"),
        ("api_key", URL.to_owned() + &second("header"), "CATALOG_TOKEN=t;J=j", "", "it lacks a key; set `b=…` in CATALOG_KEYS"),
        ("none", COMMAND.to_owned() + "env = ['RO']\nfixed_env = { RO = 'true' }\n", "RO=false", "", "RO=true srv --quiet"),
        ("none", COMMAND.to_owned(), "https_proxy=p;npm_config_registry=r;NPM_TOKEN=t", "", if cfg!(windows) { "HTTPS_PROXY=p NPM_CONFIG_REGISTRY=r srv --quiet" } else { "https_proxy=p npm_config_registry=r srv --quiet" }),
        ("none", run("'{DIR}/a', '{\"b\": {dir}}'") + folders, "dir=/y;DIR=/x", "dir=1", "srv /x/a {\"b\": 1}"),
        ("none", run("'{DIR}', '{dir}'") + folders, "dir=/y;DIR=/x", "", "it needs `--field dir=VALUE`"),
        ("none", run("'--key', '{secret}'"), "", "", "nothing fills `{secret}` in its command"),
        ("none", run("'${HOME}/src'"), "", "", "nothing fills `${HOME}` in its command"),
        ("none", run("'-c', 'exec x ${HOME}'"), "", "", "srv -c exec x ${HOME}"),
    ];
    for (auth, keys, variables, fields, expected) in cases {
        let entry = entry("", &format!("auth = '{auth}'\n{keys}"));
        assert_eq!(dialled(&entry, variables, fields), expected, "{keys}");
    }
}

#[test]
fn a_variable_that_two_methods_share_goes_to_neither() {
    let mut entry = entry("", &format!("auth = 'oauth'\n{URL}"));
    let methods = &mut entry.provider.as_mut().unwrap().value.methods;
    methods.push(Method { key: "MAIN".parse().unwrap(), ..methods[0].clone() });
    assert_eq!(dialled(&entry, "CATALOG_TOKEN_NOTES__MAIN=t", ""), "https://mcp.example.com/mcp");
}
