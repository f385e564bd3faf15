// wit/intl.wit, as the engine presents it.

declare module "wasmcron:handler/intl@0.1.0" {
  export function resolve(formatter: string): string;
  export function format(formatter: string, value: string): string;
  export function formatToParts(formatter: string, value: string): string;
  export function compare(formatter: string, left: string, right: string): number;
  export function describeLocale(tag: string): string;
  export function normalize(text: string, form: string): string;
  export function uppercase(text: string, tag: string): string;
  export function lowercase(text: string, tag: string): string;
  export function timeZones(): string[];
  export function utcOffset(zone: string, unixMs: number): [seconds: number, from: number, until: number];
}
