package gpu

import (
	"slices"
	"strings"
	"testing"
)

func TestModelNames(t *testing.T) {
	for product, want := range map[string]string{
		"NVIDIA A100-SXM4-80GB":          "a100 a100-80gb",
		"NVIDIA A100 80GB PCIe":          "a100 a100-80gb",
		"A100-PCIE-40GB":                 "a100 a100-40gb",
		"NVIDIA H100 80GB HBM3":          "h100 h100-80gb",
		"NVIDIA H100 NVL":                "h100",
		"NVIDIA GH200 144G HBM3e":        "gh200 gh200-144gb",
		"NVIDIA A10G":                    "a10g",
		"Tesla V100S-PCIE-32GB":          "v100s v100s-32gb",
		"Tesla K40m":                     "k40 k40m",
		"Tesla K20Xm":                    "k20x k20xm",
		"Tesla K80":                      "k80",
		"Tesla M2090":                    "m2090",
		"NVIDIA GeForce RTX 2080 Ti":     "rtx2080ti",
		"GeForce GTX TITAN X":            "titanx gtxtitanx",
		"NVIDIA RTX A6000":               "a6000 rtxa6000",
		"Quadro RTX 6000":                "rtx6000",
		"Quadro 6000":                    "quadro6000",
		"NVIDIA RTX 6000 Ada Generation": "rtx6000ada",
		"NVIDIA RTX PRO 6000 Blackwell Server Edition": "rtxpro6000 rtxpro6000blackwell",
		"NVIDIA": "",
		"6000":   "gpu6000",
		"":       "",
	} {
		if got := ModelNames(product); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q answers to %v, want %s", product, got, want)
		}
	}
}

func TestSizeAsSold(t *testing.T) {
	for _, tc := range []struct {
		device Device
		name   string
		gb     int
	}{
		{Device{Product: "Tesla P100-PCIE-16GB", MemoryMiB: 16280}, "p100", 16},
		{Device{Product: "Tesla P40", MemoryMiB: 22919}, "p40", 24},
		{Device{Product: "Tesla T4", MemoryMiB: 15360}, "t4", 16},
		{Device{Product: "NVIDIA A40", MemoryMiB: 46068}, "a40", 48},
		{Device{Product: "NVIDIA H100 80GB HBM3", MemoryMiB: 81559}, "h100", 80},
		{Device{Product: "NVIDIA H200", MemoryMiB: 143771}, "h200", 141},
		{Device{Product: "GeForce RTX 2080 Ti", MemoryMiB: 11264}, "rtx2080ti", 11},
		{Device{Product: "NVIDIA GH200 480GB", MemoryMiB: 97871}, "gh200", 96},
		{Device{Product: "NVIDIA A100-SXM4-80GB"}, "a100", 80},
		{Device{Product: "NVIDIA A100-SXM4-80GB", MemoryMiB: 9728, MIG: true}, "a100-mig", 10},
	} {
		if name, size := tc.device.ModelNames()[0], tc.device.NominalMemoryMiB(); name != tc.name || size != tc.gb*1024 {
			t.Errorf("%+v is %s of %d MiB, want %s of %d GB", tc.device, name, size, tc.name, tc.gb)
		}
	}
}
