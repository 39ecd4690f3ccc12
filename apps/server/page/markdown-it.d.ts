// The part of markdown-it that markdown.js uses. The build fetches the library itself, so these
// types are here for tsc to check the page without a build.

export interface Token {
  type: string;
  tag: string;
  nesting: -1 | 0 | 1;
  children: Token[] | null;
  content: string;
  markup: string;
  info: string;
  attrGet(name: string): string | number | null;
}

export interface DelimiterRun {
  can_open: boolean;
  can_close: boolean;
  length: number;
}

interface InlineState {
  src: string;
  scanDelims(start: number, canSplitWord: boolean): DelimiterRun;
}

interface BlockState {
  level: number;
  line: number;
  blkIndent: number;
  push(type: string, tag: string, nesting: 0): Token;
  getLines(begin: number, end: number, indent: number, keepsLastNewline: boolean): string;
}

type BlockRule = (state: BlockState, line: number) => boolean;

export default class MarkdownIt {
  constructor(options: { html: boolean; linkify: boolean });
  block: { ruler: { before(existing: string, name: string, rule: BlockRule): void } };
  inline: { State: new () => InlineState };
  linkify: { set(options: { fuzzyEmail: boolean }): void };
  validateLink: (address: string) => boolean;
  normalizeLinkText: (text: string) => string;
  disable(rules: string[]): void;
  parse(text: string, environment: object): Token[];
}
