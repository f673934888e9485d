"""Write nci.fps.gz: Morgan fingerprints of the NCI molecules that RDKit ships. Needs RDKit.

The structures are from the open database of the US National Cancer Institute's Developmental
Therapeutics Program, and are in the public domain. Each id is an NSC number.
"""

import gzip
from pathlib import Path

import rdkit
from rdkit import Chem, DataStructs, RDConfig, RDLogger
from rdkit.Chem import rdFingerprintGenerator

N_BITS = 1024

RDLogger.DisableLog("rdApp.*")
morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=N_BITS)
lines = [
    "#FPS1",
    f"#num_bits={N_BITS}",
    f"#type=RDKit-Morgan radius=2 fpSize={N_BITS}",
    f"#software=RDKit/{rdkit.__version__}",
    "#source=NCI Developmental Therapeutics Program (public domain), RDKit's first_5K.smi",
]
for record in Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines():
    smiles, number = record.split()
    if molecule := Chem.MolFromSmiles(smiles):
        lines.append(
            f"{DataStructs.BitVectToFPSText(morgan.GetFingerprint(molecule))}\tNSC{number}"
        )
text = "\n".join(lines) + "\n"
Path(__file__).with_name("nci.fps.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
