//! The text of files and pages.

use std::{
    io::{Read, Write},
    time::Duration,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use tokio::sync::Semaphore;

use super::{Error, Result, blocking, child};

const EXTRACTION_TIME: Duration = Duration::from_secs(20);
static EXTRACTIONS: Semaphore = Semaphore::const_new(2);
/// How much of a file is enough to guess its encoding by.
const SAMPLE: usize = 64 << 10;

/// What needs a parser that a stranger's file can crash or keep busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Pdf,
    Html,
}

/// Text in any usual encoding, with its line ends as they are. A byte order mark overrules
/// `declared`, and without either the encoding is guessed.
pub fn decode(bytes: &[u8], declared: Option<&str>) -> Result<(String, &'static Encoding)> {
    let guess = || match str::from_utf8(bytes) {
        Ok(_) => UTF_8,
        Err(error) => {
            let start = error.valid_up_to().saturating_sub(SAMPLE / 2);
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&bytes[start..bytes.len().min(start + SAMPLE)], false);
            detector.guess(None, Utf8Detection::Deny)
        }
    };
    let declared = declared.and_then(|label| Encoding::for_label(label.as_bytes()));
    let (text, encoding, _) = declared.unwrap_or_else(guess).decode(bytes);
    if text.contains('\0') { Err(Error::NotText) } else { Ok((text.into_owned(), encoding)) }
}

/// What a model reads of a text file or a PDF.
pub async fn text_of(bytes: Vec<u8>) -> Result<String> {
    if bytes.starts_with(b"%PDF-") {
        return extract(Format::Pdf, bytes).await;
    }
    blocking(move || Ok(decode(&bytes, None)?.0.replace("\r\n", "\n"))).await
}

/// A PDF's text, or UTF-8 HTML as Markdown. It is made by a child process, `subthread extract`.
pub async fn extract(format: Format, bytes: Vec<u8>) -> Result<String> {
    let _turn = EXTRACTIONS.acquire().await;
    // The link still works after an upgrade has replaced the file.
    let own =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = child::program(own);
    command.args(["extract", &format.to_string()]);
    let output = child::output(command, bytes, EXTRACTION_TIME).await.map_err(|error| {
        tracing::debug!(%error, %format, "could not extract text");
        Error::Unreadable
    })?;
    match String::from_utf8_lossy(&output).trim() {
        "" if format == Format::Pdf => Err(Error::NoText),
        text => Ok(text.to_owned()),
    }
}

/// The child's side of [`extract`]: from standard input to standard output.
pub fn serve_extraction(format: Format) -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        for (resource, most) in [(Resource::Data, 512 << 20), (Resource::Core, 0)] {
            // It fails only where the limit is lower already.
            setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
        }
    }
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let text = match format {
        Format::Pdf => pdf_extract::extract_text_from_mem(&input)?,
        Format::Html => htmd::HtmlToMarkdown::builder()
            .skip_tags(vec!["script", "style", "noscript", "template", "svg", "img", "iframe"])
            .build()
            .convert(str::from_utf8(&input)?)?,
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn text_is_read_as_people_save_it() {
        const TEXT: &str = "Größe;Straße\r\nfünf Äpfel;schön\r\n";
        let utf16 = |order: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{TEXT}").encode_utf16().flat_map(order).collect()
        };
        for bytes in [
            TEXT.into(),
            format!("\u{feff}{TEXT}").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            encoding_rs::WINDOWS_1252.encode(TEXT).0.into_owned(),
        ] {
            assert_eq!(text_of(bytes).await.unwrap(), TEXT.replace('\r', ""));
        }
        assert!(matches!(text_of(b"\x89PNG\r\n\x1a\n\0\0".into()).await, Err(Error::NotText)));
    }
}
