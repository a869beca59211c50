//! The math functions that hardware has operators for. `builtins/hardware.cl` makes the others of them.

macro_rules! functions {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// Each gives a float or a double, as its first argument is, and is off by less than an ulp.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Function {
            $($(#[$doc])* $variant,)*
        }

        impl Function {
            pub const ALL: &[Function] = &[$(Function::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Function::$variant => $name,)*
                }
            }
        }
    };
}

functions! {
    /// Half of it, if its second argument is true.
    Exp "exp",
    Exp2 "exp2",
    Exp10 "exp10",
    Log "log",
    Log2 "log2",
    Log10 "log10",
    Pow "pow",
    /// The cosine, if its second argument is true.
    Sin "sin",
    Rsqrt "rsqrt",
    Cbrt "cbrt",
    Tanh "tanh",
    Erf "erf",
    /// Of the argument's magnitude.
    Erfc "erfc",
    /// These three are right between -1 and 1.
    Expm1 "expm1",
    Sinh "sinh",
    Asinh "asinh",
    /// Right above -0.5 and below 1.
    Log1p "log1p",
    /// Right from -1 to 1.
    Atan "atan",
    /// These two are right from -0.5 to 0.5.
    Asin "asin",
    Sinpi "sinpi",
}

impl Function {
    pub fn named(name: &str) -> Option<Function> {
        Function::ALL.iter().copied().find(|it| it.name() == name)
    }

    /// The widths of its arguments, where it gives `width` bits.
    pub fn argument_widths(self, width: u32) -> Vec<u32> {
        match self {
            Function::Exp | Function::Sin => vec![width, 1],
            Function::Pow => vec![width, width],
            _ => vec![width],
        }
    }
}
