"""Curves from many fields, with constants and ranges such as a laboratory would meet.

The search was developed on `DEVELOPED_ON`. No setting was chosen on `KEPT_ASIDE`.
"""

from typing import NamedTuple


class Curve(NamedTuple):
    name: str
    formula: str  # of the constants a to d, and the inputs x, z and w
    constants: tuple[float, ...]
    ranges: tuple[tuple[float, float], ...]
    in_decades: bool = False  # whether the inputs are spaced evenly in logs


_CURVES = [
    # Decays and growth
    Curve("Newton's cooling", "a + b*exp(-x/c)", (18, 65, 740), ((0, 3000),)),
    Curve("capacitor charging", "a*(1 - exp(-x/b))", (4.8, 0.0033), ((0, 0.012),)),
    Curve("barometric pressure", "a*exp(-x/b)", (101300, 8400), ((0, 15000),)),
    Curve("counts above background", "a*exp(-b*x) + c", (920, 0.27, 41), ((0, 15),)),
    Curve("two-compartment drug", "a*exp(-b*x) + c*exp(-d*x)", (45, 1.9, 14, 0.17), ((0, 12),)),
    Curve("oral dose", "a*(exp(-b*x) - exp(-c*x))", (12.5, 0.21, 1.4), ((0.1, 14),)),
    Curve("Arrhenius rate", "a*exp(-b/x)", (3.1e9, 6300), ((290, 360),)),
    Curve("Vogel viscosity", "a*exp(b/(x - c))", (0.024, 570, 140), ((275, 370),)),
    Curve("stretched relaxation", "a*exp(-(x/b)**c)", (2.3, 14, 0.58), ((0.2, 90),)),
    Curve("Weibull survival", "exp(-(x/a)**b)", (1250, 2.6), ((50, 2200),)),
    Curve("tritium by year", "a*exp(-(x - 1963)/b)", (3100, 17.8), ((1965, 2020),)),
    Curve("transistors by year", "a*exp(b*(x - 1990))", (1.1e6, 0.33), ((1990, 2002),)),
    Curve("Ricker recruitment", "a*x*exp(-b*x)", (3.4, 0.0021), ((20, 1800),)),
    Curve("critical damping", "(a + b*x)*exp(-c*x)", (0.6, 5.2, 2.3), ((0, 2.5),)),
    Curve("Gompertz tumour", "a*exp(-b*exp(-c*x))", (1800, 5.5, 0.13), ((0, 40),)),
    Curve("von Bertalanffy mass", "a*(1 - exp(-b*x))**3", (7.4, 0.31), ((0.5, 14),)),
    # Saturation
    Curve("Michaelis-Menten", "a*x/(b + x)", (8.3, 1.7), ((0.1, 15),)),
    Curve("Langmuir isotherm", "a*b*x/(1 + b*x)", (0.043, 2.2e-4), ((300, 30000),)),
    Curve("oxygen binding", "a*x**c/(b**c + x**c)", (98, 26, 2.8), ((2, 100),)),
    Curve("dose response", "d + a/(1 + (x/b)**c)", (88, 3e-7, 1.3, 9), ((1e-9, 1e-4),), True),
    Curve("logistic adoption", "a/(1 + exp(-b*(x - c)))", (83, 0.36, 2004), ((1990, 2020),)),
    Curve("Fermi edge", "a/(exp((x - b)/c) + 1)", (410, 5.53, 0.026), ((5.38, 5.68),)),
    Curve("spin magnetisation", "a*tanh(b*x)", (5.6, 0.74), ((-4, 4),)),
    Curve("falling with drag", "a*tanh(x/b)", (53, 5.4), ((0.2, 16),)),
    Curve("substrate inhibition", "a*x/(b + x + x**2/c)", (1.3, 4.1, 38), ((0.5, 150),)),
    Curve("Holling's third response", "a*x**2/(b + x**2)", (24, 310), ((1, 70),)),
    Curve("low-pass gain", "a/sqrt(1 + (x/b)**2)", (9.6, 1600), ((50, 50000),), True),
    Curve("Stern-Volmer quenching", "a/(1 + b*x)", (760, 42), ((0, 0.12),)),
    # Peaks
    Curve("emission line", "d + a*exp(-(x - b)**2/c)", (310, 589.2, 0.9, 45), ((585, 593),)),
    Curve("chromatogram", "a*exp(-((x - b)/c)**2/2)", (0.82, 7.35, 0.21), ((6.5, 8.3),)),
    Curve("Breit-Wigner", "a/((x - b)**2 + c)", (64, 91.2, 1.56), ((86, 96),)),
    Curve("absorption dip", "d - a/(1 + ((x - b)/c)**2)", (0.4, 2870, 6, 1.02), ((2840, 2900),)),
    Curve("Maxwell speeds", "a*x**2*exp(-b*x**2)", (3.1e-8, 5.6e-6), ((20, 1100),)),
    Curve("Rayleigh wind", "a*x*exp(-(x/b)**2)", (0.031, 8.1), ((0.3, 20),)),
    Curve("black body", "a*x**3/(exp(b*x) - 1)", (39.7, 0.528), ((1, 20),)),
    Curve("particle sizes", "a*exp(-b*log(x/c)**2)", (17, 1.6, 0.42), ((0.05, 4),), True),
    Curve("driven resonance", "a/sqrt((b - x**2)**2 + c*x**2)", (30, 39, 1.9), ((1, 11),)),
    Curve("power into a load", "a*x/(x + b)**2", (81, 4.7), ((0.3, 30),)),
    # Oscillation
    Curve("tide", "d + a*sin(b*x + c)", (1.9, 0.506, 0.8, 3.2), ((0, 36),)),
    Curve("mains voltage", "a*sin(b*x + c)", (325, 314.2, -0.6), ((0, 0.05),)),
    Curve("damped spring", "a*exp(-b*x)*cos(c*x)", (0.12, 0.35, 4.1), ((0, 6),)),
    Curve("ringing circuit", "a*exp(-x/b)*sin(c*x + d)", (2.7, 6e-4, 9400, 1.1), ((0, 1.6e-3),)),
    Curve("Malus's law", "a*cos(x)**2 + b", (4.4, 0.3), ((0, 3.1),)),
    Curve("Rabi flopping", "a*sin(b*x)**2", (0.93, 0.41), ((0, 18),)),
    Curve("single slit", "a*(sin(b*x)/x)**2", (2.1, 1.35), ((0.2, 6),)),
    Curve("projectile's range", "a*x**2*sin(2*z)", (0.102,), ((5, 30), (0.1, 1.4))),
    # Powers and logs
    Curve("Kleiber's law", "a*x**b", (3.4, 0.73), ((0.02, 4000),), True),
    Curve("species and area", "a*x**b", (11.5, 0.28), ((0.1, 1e5),), True),
    Curve("Hall-Petch", "a + b/sqrt(x)", (70, 0.74), ((4e-6, 2e-4),), True),
    Curve("Herschel-Bulkley", "a + b*x**c", (12, 3.1, 0.62), ((0.5, 200),)),
    Curve("van Deemter", "a + b/x + c*x", (0.9, 2.4, 0.31), ((0.4, 12),)),
    Curve("Cauchy dispersion", "a + b/x**2", (1.505, 4200), ((380, 800),)),
    Curve("Lennard-Jones", "a/x**12 - b/x**6", (4.1, 4.05), ((0.98, 2.2),)),
    Curve("Morse potential", "a*(1 - exp(-b*(x - c)))**2", (4.7, 1.94, 0.74), ((0.45, 2.6),)),
    Curve("Nernst potential", "a + b*log(x)", (0.34, 0.0128), ((1e-5, 1),), True),
    Curve("Hick's law", "a + b*log(x + 1)", (0.21, 0.17), ((1, 16),)),
    Curve("relativistic energy", "sqrt(a + b*x**2)", (0.261, 1.04), ((0, 2),)),
    Curve("Curie-Weiss", "a/(x - b)", (4.4, 62), ((80, 300),)),
    Curve("specific heat of a metal", "a*x + b*x**3", (0.69, 0.048), ((0.5, 8),)),
    Curve("stopping distance", "a*x + b*x**2", (0.42, 0.0061), ((10, 130),)),
    # Several inputs
    Curve("Cobb-Douglas", "a*x**b*z**c", (1.3, 0.71, 0.27), ((20, 400), (10, 900))),
    Curve("Dittus-Boelter", "a*x**b*z**c", (0.023, 0.8, 0.4), ((1e4, 2e5), (0.7, 90)), True),
    Curve("pendulum", "a*sqrt(x/z)", (6.283,), ((0.1, 3), (1.6, 25))),
    Curve("Manning's flow", "a*x**(2/3)*sqrt(z)", (33,), ((0.1, 4), (1e-4, 0.02))),
    Curve("competitive inhibition", "a*x/(b*(1 + z/c) + x)", (5.2, 2.4, 0.9), ((0.3, 25), (0, 4))),
    Curve("two substrates", "a*x*z/((b + x)*(c + z))", (14, 1.2, 6.5), ((0.2, 9), (1, 40))),
    Curve("van der Waals", "a*z/(x - b) - c/x**2", (0.0831, 0.043, 3.6), ((0.12, 1), (310, 500))),
    Curve("Shockley diode", "a*(exp(b*x/z) - 1)", (2e-9, 6400), ((0.4, 0.55), (280, 340))),
    Curve("rate of a reaction", "a*x*exp(-b/z)", (5e5, 4100), ((0.1, 2), (300, 380))),
    Curve("diffusing pulse", "a*exp(-x**2/(b*z))/sqrt(z)", (2.9, 1.7), ((-3, 3), (0.5, 4))),
    Curve("Coulomb's law", "a*x*z/w**2", (8.99e9,), ((1e-8, 9e-8), (2e-8, 7e-8), (0.05, 0.3))),
    Curve("Poiseuille flow", "a*x*z**4/w", (392.7,), ((100, 900), (4e-4, 9e-4), (0.1, 0.5))),
    Curve("Bernoulli's pressure", "a - b*x**2 - c*z", (2.4e5, 499, 9790), ((0, 12), (0, 9))),
    Curve("rocket equation", "a*log(x/z)", (2900,), ((400, 900), (60, 300))),
    Curve("thin lens", "x*z/(x + z)", (), ((5, 60), (8, 90))),
    Curve("shielded source", "a*x*exp(-b*z)/w**2", (3.3, 0.59), ((1, 8), (0, 4), (1, 3))),
]
DEVELOPED_ON, KEPT_ASIDE = _CURVES[::2], _CURVES[1::2]
