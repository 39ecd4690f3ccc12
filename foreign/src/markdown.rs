//! Finds the headings and the fenced code of a Markdown document, with pulldown-cmark.
//!
//! That parser builds a tree of all its input, which can be a hundred times the input's size and
//! would not fit under a memory ceiling. So it is given one window of the text at a time. Parsing a
//! top-level block never depends on what came before it, so each window starts again at the last
//! such block of the previous one.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::ffi::{Out, return_bytes, slice};

const WINDOW_BYTES: usize = 16 << 10;
/// Each byte can become a tree node of 48 bytes and a delimiter of 32, in vectors that double.
const MAX_MEMORY_PER_BYTE: usize = 192;

/// As `sedum_foreign_markdown_block`. The level of fenced code is zero.
struct Block {
    level: usize,
    span: Range<usize>,
    title: Range<usize>,
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Keeps every offset, and hides HTML and links. Otherwise a tag, such as one of MDX's components,
/// would swallow the headings and fences up to the next blank line.
fn masked(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.iter().map(|&byte| match byte {
        b'<' | b'[' | 0x80.. => 'x',
        _ => char::from(byte),
    })
}

/// `content_end` is where the heading's last inline element ends. Several lines above a row of
/// dashes are more often a paragraph and a rule, so only one line can be underlined.
fn title_of(window: &str, span: &Range<usize>, content_end: usize) -> Option<Range<usize>> {
    let heading = window[span.clone()].trim_end();
    match heading.split_once('\n') {
        None => Some(span.start + heading.find(|c| c != '#').unwrap_or(0)..content_end),
        Some((_, rest)) if rest.contains('\n') || rest.trim().len() < 2 => None,
        Some((title, _)) => Some(span.start..span.start + title.len()),
    }
}

/// Returns the blocks, and where the last top-level block or list item starts. A block that follows
/// a quote's or a list's marker on its line belongs to that, and is left out.
fn parse_window(window: &str) -> (Vec<Block>, usize) {
    let mut blocks = Vec::new();
    let (mut depth, mut restart, mut content_end) = (0, 0, 0);
    let mut add = |level, span: Range<usize>, title| {
        let start = line_start(window, span.start);
        if window[start..span.start].trim().is_empty() {
            let span = start..span.end;
            blocks.push(Block { level, span, title });
        }
    };
    for (event, span) in Parser::new(window).into_offset_iter() {
        match &event {
            Event::Start(tag) if depth == 0 || (depth == 1 && matches!(tag, Tag::Item)) => {
                restart = line_start(window, span.start);
            }
            Event::End(TagEnd::Heading(level)) => {
                if let Some(title) = title_of(window, &span, content_end) {
                    add(*level as usize, span.clone(), title);
                }
            }
            _ => {}
        }
        content_end = span.end;
        match event {
            Event::Start(tag) => {
                depth += 1;
                content_end = span.start;
                if let Tag::CodeBlock(CodeBlockKind::Fenced(_)) = tag {
                    add(0, span, 0..0);
                }
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    (blocks, restart)
}

fn find_blocks(text: &[u8]) -> Vec<Block> {
    let is_newline = |byte: &u8| *byte == b'\n';
    let mut blocks: Vec<Block> = Vec::new();
    // While a fence goes on from an earlier window, its opening line is put before each new one.
    let mut opening = String::new();
    let mut start = 0;
    while start < text.len() {
        let mut lines = &text[start..];
        if lines.len() > WINDOW_BYTES {
            let Some(newline) = lines[..WINDOW_BYTES].iter().rposition(is_newline) else {
                // A line that is longer than a window is neither a heading nor a fence.
                start += lines.iter().position(is_newline).unwrap_or(lines.len()) + 1;
                continue;
            };
            lines = &lines[..=newline];
        }
        let mut window = std::mem::take(&mut opening);
        let prefix = window.len();
        window.extend(masked(lines));
        let in_text = |offset: usize| start + offset.saturating_sub(prefix);

        let (found, restart) = parse_window(&window);
        let is_last = start + lines.len() == text.len();
        let end = if is_last || restart == 0 {
            window.len()
        } else {
            restart
        };
        for Block { level, span, title } in found.into_iter().filter(|it| it.span.start < end) {
            if level == 0 && span.end == window.len() {
                let first_line = window[span.start..].split_inclusive('\n').next();
                opening = first_line.unwrap_or_default().into();
            }
            match blocks.last_mut() {
                Some(fence) if span.start < prefix => fence.span.end = in_text(span.end),
                _ => blocks.push(Block {
                    level,
                    span: in_text(span.start)..in_text(span.end),
                    title: in_text(title.start)..in_text(title.end.max(title.start)),
                }),
            }
        }
        start = in_text(end);
    }
    blocks
}

#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_markdown_parser_bytes(size: usize) -> usize {
    // The parser starts with a tree of several kilobytes, however short the text.
    size.clamp(128, WINDOW_BYTES) * MAX_MEMORY_PER_BYTE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_markdown_blocks(
    text: *const u8,
    size: usize,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        let blocks = find_blocks(unsafe { slice(text, size) });
        let mut bytes = Vec::with_capacity(blocks.len() * size_of::<Block>());
        for Block { level, span, title } in blocks {
            let fields = [level, span.start, span.end, title.start, title.end];
            bytes.extend(fields.into_iter().flat_map(usize::to_ne_bytes));
        }
        Ok(bytes)
    })
}
