//! The JSON of an alert, for a program or for each chat that refuses that.
//!
//! An alert quotes a handler's error, so no part of its text may mention anyone or pass for a link.

use serde_json::{Value, json};
use url::Url;

use super::message::Message;

/// Discord takes 2,000 characters, and an escape doubles one at worst.
const MAX_DISCORD_CHARACTERS: usize = 800;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receiver {
    /// Also Slack, which ignores the fields that it does not know.
    Program,
    Mattermost,
    GoogleChat,
    Teams,
    Discord,
}

impl Receiver {
    /// A fragment is never sent, so it can name the receiver where the address does not tell.
    pub fn of(url: &Url) -> Receiver {
        let path = Vec::from_iter(url.path().split('/').filter(|part| !part.is_empty()));
        let is_in = |domain: &str| format!(".{}", url.host_str().unwrap_or_default()).ends_with(&format!(".{domain}"));
        let is_mattermost_key =
            |key: &str| key.len() == 26 && key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        let is_discord_id = |id: &str| id.len() >= 17 && id.bytes().all(|byte| byte.is_ascii_digit());
        match (url.fragment().unwrap_or_default(), &path[..]) {
            ("json" | "slack", _) => Receiver::Program,
            ("mattermost", _) => Receiver::Mattermost,
            ("google-chat", _) => Receiver::GoogleChat,
            ("teams", _) => Receiver::Teams,
            ("discord", _) => Receiver::Discord,
            (_, [.., "hooks", key]) if is_mattermost_key(key) => Receiver::Mattermost,
            (_, ["v1", "spaces", _, "messages"]) => Receiver::GoogleChat,
            (_, ["webhookb2", ..] | [.., "triggers", "manual", "paths", "invoke"]) => Receiver::Teams,
            (_, ["api", .., "webhooks", id, _]) if is_discord_id(id) || is_in("discord.com") => Receiver::Discord,
            _ => Receiver::Program,
        }
    }

    pub fn body(self, message: &Message) -> Value {
        let link = message.link.as_deref();
        let text = without_mentions(&format!("{}. {}", message.headline, message.details.trim_end()));
        let linked = |text: String| link.map_or_else(|| text.clone(), |link| format!("{text}\n{link}"));
        match self {
            Receiver::Program => {
                let text = with_entities(&linked(text));
                json!({"type": message.kind, "timestamp": message.at, "text": text, "data": message.data})
            }
            Receiver::Mattermost => json!({"text": linked(with_entities(&without_markdown(&text)))}),
            // Google Chat has no escape for the bracket that opens a mention or a link.
            Receiver::GoogleChat => json!({"text": linked(text.replace('<', "‹"))}),
            Receiver::Discord => {
                let text = without_markdown(&String::from_iter(text.chars().take(MAX_DISCORD_CHARACTERS)));
                json!({"content": linked(text), "allowed_mentions": {"parse": []}})
            }
            Receiver::Teams => {
                // A text run, unlike a text block, is never read as Markdown.
                let run = json!({"type": "TextRun", "text": text});
                let open = link.map(|link| json!({"type": "Action.OpenUrl", "title": "Open", "url": link}));
                let card = json!({
                    "type": "AdaptiveCard",
                    "version": "1.2",
                    "body": [{"type": "RichTextBlock", "inlines": [run]}],
                    "actions": Vec::from_iter(open),
                });
                let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
                json!({"type": "message", "attachments": [attachment]})
            }
        }
    }
}

/// Puts a space of no width behind each `@` that starts a word. One within a mail address stays as it is.
fn without_mentions(text: &str) -> String {
    let defuse = |part: &str| match part.strip_suffix('@') {
        Some(before) if !before.ends_with(char::is_alphanumeric) => format!("{part}\u{200b}"),
        _ => part.to_owned(),
    };
    text.split_inclusive('@').map(defuse).collect()
}

fn with_entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn without_markdown(text: &str) -> String {
    text.chars().flat_map(|next| r"\`*_~|[]#".contains(next).then_some('\\').into_iter().chain([next])).collect()
}

#[cfg(test)]
mod tests {
    use wasmcron_model::Time;

    use super::*;

    fn body(url: &str, error: &str) -> Value {
        let message = Message {
            id: "1".to_owned(),
            at: Time::EPOCH,
            kind: "job.failing",
            headline: "job is failing".to_owned(),
            details: error.to_owned(),
            link: Some("https://cron.test/jobs/a_b".to_owned()),
            data: json!({}),
        };
        Receiver::of(&url.parse().unwrap()).body(&message)
    }

    #[test]
    fn each_chat_gets_what_it_takes_and_no_error_mentions_anyone() {
        let error = "@all <users/all> [a](b) ann@x.test";
        let lines = |text: &str| format!("job is failing. @\u{200b}all {text} ann@x.test\nhttps://cron.test/jobs/a_b");
        assert_eq!(
            body("https://chat.test/hooks/a1b2c3d4e5f6g7h8i9j0k1l2m3", error),
            json!({"text": lines(r"&lt;users/all&gt; \[a\](b)")})
        );
        assert_eq!(
            body("https://chat.googleapis.com/v1/spaces/AAA/messages?key=k&token=t", error),
            json!({"text": lines("‹users/all> [a](b)")})
        );
        assert_eq!(
            body("https://discord.com/api/webhooks/1/token", error),
            json!({"content": lines(r"<users/all> \[a\](b)"), "allowed_mentions": {"parse": []}})
        );
        assert_eq!(body("https://hooks.slack.com/services/T/B/x", error)["text"], lines("&lt;users/all&gt; [a](b)"));

        let teams = body("https://flows.test/workflows/1/triggers/manual/paths/invoke?sig=s", "no rows");
        let card = &teams["attachments"][0]["content"];
        assert_eq!((&teams["type"], &card["type"]), (&json!("message"), &json!("AdaptiveCard")));
        assert_eq!(card["body"][0]["inlines"][0]["text"], "job is failing. no rows");
        assert_eq!(card["actions"][0]["url"], "https://cron.test/jobs/a_b");
    }

    #[test]
    fn a_fragment_overrules_the_address() {
        for (url, receiver) in [
            ("https://app.test/api/webhooks/1/token", Receiver::Program),
            ("https://app.test/hooks/wasmcron", Receiver::Program),
            ("https://app.test/workflows/1/triggers/manual/paths/invoke#json", Receiver::Program),
            ("https://relay.test/alerts#teams", Receiver::Teams),
        ] {
            assert_eq!(Receiver::of(&url.parse().unwrap()), receiver, "{url}");
        }
    }

    #[test]
    fn a_long_error_fits_discord() {
        let long = body("https://relay.test#discord", &"*".repeat(5_000));
        assert!(long["content"].as_str().unwrap().chars().count() <= 2_000);
    }
}
