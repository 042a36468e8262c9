//! Files as editors and shells save them.

use super::{import::*, *};

fn variants(text: &str) -> [Vec<u8>; 6] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.replace('\n', "\r").into(),
        format!("\n\n{}", text.replace('\n', " \t\n")).into(),
        text.trim_end().into(),
    ]
}

#[tokio::test]
async fn a_config_and_a_dot_env_load_however_they_were_saved() {
    let mut s = Scene::new("").await;
    s.model.when("Say OK", "OK");
    s.bot.env.remove("DISCORD_TOKEN");
    let config = format!(
        "# Café\n[models.providers.local]\napi = 'openai-completions'\nbase_url = '{}'\nmodels = [{{ id = 'm' }}]\n",
        s.model.base_url(Api::Completions)
    );
    let lines = ["=@", " = @", "=\"@\"", "=' @ '", "='bot @'", "=\"Bot @\" # mine"];
    for (index, config) in variants(&config).into_iter().enumerate() {
        let dot_env = format!("# Café\nDISCORD_TOKEN{}\n", lines[index].replace('@', TOKEN));
        fs::write(s.bot.path("config.toml"), config).unwrap();
        fs::write(s.bot.path(".env"), &variants(&dot_env)[index]).unwrap();
        s.bot.run(&["doctor"]).await.exits_with(0).shows(&["ok    token", "ok    model local/m:"]);
    }
    for (name, content, cause) in [
        ("config.toml", &b"# Caf\xe9\n"[..], "config.toml is not UTF-8"),
        (
            "config.toml",
            "\nretention\u{a0}= 'off'".as_bytes(),
            "line 2: not valid TOML: it has a no-break space",
        ),
        ("config.toml", "retention = “off”".as_bytes(), "it has curly quotes"),
        (".env", b"\nDISCORD_TOKEN=Bot a.b", "line 2: expected NAME=value, with quotes round"),
    ] {
        fs::write(s.bot.path(name), content).unwrap();
        s.bot.run(&["doctor"]).await.exits_with(1).shows(&[cause]);
    }
}

#[tokio::test]
async fn an_openclaw_json_imports_the_same_however_it_was_saved() {
    let s = Scene::new("").await;
    let expected = import(&s, SAMPLE).await.exits_with(0).all();
    for variant in variants(SAMPLE) {
        assert_eq!(import(&s, variant).await.all(), expected);
    }
    assert_eq!(
        import(&s, SAMPLE.replace("maxConcurrent: 4", "maxConcurrent: 4.0")).await.all(),
        expected
    );
    let endless = SAMPLE.replace("maxAgeHours: 1.5", "maxAgeHours: Infinity");
    import(&s, endless).await.exits_with(0).shows(&["- session.threadBindings.maxAgeHours\n"]);
}
