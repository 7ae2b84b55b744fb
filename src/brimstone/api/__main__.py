from brimstone.api.stub import STUB, stub_text

STUB.write_text(stub_text())
