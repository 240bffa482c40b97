id: blindrx_cell_source
label: Cell Source
category: '[Blind RX]'

parameters:
-   id: grants
    label: Grants
    dtype: raw
    default: "blindrx.GrantTable.random(blindrx.Cell({'frame': 'lte', 'bandwidth_prb': 25}))"
-   id: seed
    label: Seed
    dtype: int
    default: '0'
-   id: amplitude
    label: Amplitude
    dtype: real
    default: '0.2'

outputs:
-   domain: stream
    dtype: complex

asserts:
- ${ len(grants.rntis) >= 1 }
- ${ seed >= 0 }
- ${ 0 < amplitude <= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.cell_source(${grants}, ${seed}, ${amplitude})

documentation: |-
    The uplink of an LTE Grants variable, once, at grants.cell.sample_rate. The devices send seeded random payloads and control bits, all at one power on a subcarrier. Amplitude is the RMS value of a full band.

file_format: 1
