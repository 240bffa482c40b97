id: variable_blindrx_polar_code
label: Polar Code
category: '[Blind RX]/Coding'
flags: [show_id]

parameters:
-   id: length
    label: Length
    dtype: int
    default: '1024'
-   id: construction
    label: Construction
    dtype: string
    default: ga
    options: [ga, 5g, bec, rm, pw, given]
    option_labels: [Gaussian approximation, 5G, Erasure channel, Reed-Muller, Polarisation weight, Given positions]
-   id: info_bits
    label: Information Bits (K)
    dtype: int
    default: '512'
    hide: ${ 'all' if construction == 'given' else 'none' }
-   id: design_snr_db
    label: Design Eb/N0 (dB)
    dtype: real
    default: '2'
    hide: ${ 'part' if construction in ('ga', 'bec') else 'all' }
-   id: info_positions
    label: Information Positions
    dtype: raw
    default: '[3, 5, 6, 7]'
    hide: ${ 'part' if construction == 'given' else 'all' }
-   id: crc
    label: CRC
    dtype: string
    default: ''
    options: ['', crc6, crc8, crc11, crc16, crc24a, crc24b, crc24c, crc32]
    option_labels: [None, CRC6, CRC8, CRC11, CRC16, CRC24A, CRC24B, CRC24C, CRC32]
-   id: matching
    label: Rate Matching
    dtype: string
    default: ''
    options: ['', puncture, shorten, puncture-reversed, shorten-reversed, repeat]
    option_labels: [Automatic, Puncture, Shorten, Puncture (bit-reversed), Shorten (bit-reversed), Repeat]
    hide: ${ 'all' if construction == 'given' or length & (length - 1) == 0 else 'none' }
-   id: bit_reversed
    label: Bit-Reversed
    dtype: bool
    default: 'False'
    hide: part
-   id: systematic
    label: Systematic
    dtype: bool
    default: 'False'
    hide: part
-   id: frozen_values
    label: Frozen Values
    dtype: raw
    default: None
    hide: part
value: ${ blindrx.PolarCode(length, info_positions) if construction == 'given' else blindrx.PolarCode.design(length, info_bits, construction, matching=matching) }

asserts:
- ${ 8 <= length <= 32768 }
- ${ construction != 'given' or length & (length - 1) == 0 }
- ${ construction == 'given' or 1 <= info_bits <= length }
- ${ construction != '5g' or length <= 1024 }

templates:
    imports: from gnuradio import blindrx
    var_make: |-
        % if 'given' in str(construction):
        self.${id} = ${id} = blindrx.PolarCode(${length}, ${info_positions}, crc=${crc}, bit_reversed=${bit_reversed}, frozen_values=${frozen_values}, systematic=${systematic})
        % else:
        self.${id} = ${id} = blindrx.PolarCode.design(${length}, ${info_bits}, ${construction}, crc=${crc}, design_snr_db=${design_snr_db}, matching=${matching}, bit_reversed=${bit_reversed}, frozen_values=${frozen_values}, systematic=${systematic})
        % endif

documentation: |-
    A polar code for the polar encoders and decoders: give them this block's ID.

    Length is 8 to 32768 (to 1024 for 5G). If it is no power of two, Rate Matching makes it from one; given positions need a power of two. K counts the CRC. Positions index u in x = u F^(kron n). Bit-Reversed is gr-fec's order. Frozen Values is None for zeros, or one bit for each frozen position, ascending.

file_format: 1
